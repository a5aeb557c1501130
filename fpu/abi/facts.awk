# SPDX-License-Identifier: MIT
# Reads the public headers, laid out as clang-format leaves them, and writes a C program that prints
# their facts. Parameters' names, and members named `opaque` or `reserved`, are free to change.

function say(format, values) {
    body = body "    printf(\"" format "\\n\"" (values == "" ? "" : ", " values) ");\n"
}

function without_names(text) {
    gsub(/[a-z_0-9]+,/, ",", text)
    sub(/\(void\)/, "(void )", text)
    sub(/[a-z_0-9]+\);$/, ");", text)
    gsub(/ ,/, ",", text)
    sub(/ ?\);$/, ")", text)
    return text
}

function member(name, type) {
    if (name != "opaque" && name != "reserved")
        say("member " within "." name ": at %zu, size %zu, " type,
            "offsetof(struct " within ", " name "), sizeof(((struct " within " *)0)->" name ")")
}

function members(text,    names, count, i) {
    if (match(text, /\(\*[a-z_0-9]+/)) {
        member(substr(text, RSTART + 2, RLENGTH - 2), without_names(text))
        return
    }
    gsub(/\[[^]]*\]|;/, "", text)
    match(text, /[a-z_0-9]+(, [a-z_0-9]+)*$/)
    count = split(substr(text, RSTART), names, ", ")
    text = substr(text, 1, RSTART - 1)
    sub(/ $/, "", text)
    for (i = 1; i <= count; i++)
        member(names[i], text)
}

FNR == 1 {
    header = FILENAME
    sub(/.*\//, "", header)
    includes = includes "#include <vfpu/" header ">\n"
}

in_comment { in_comment = !/\*\//; next }
{ in_comment = /\/\*/ && !/\*\//; sub(/ *\/\*.*/, "") }
/_DECLS|VFPU_VERSION/ { next }

/^#define VFPU_/ && NF > 2 && $2 !~ /\(/ {
    say("constant " $2 ($3 ~ /^"/ ? " %s" : " %lld"), ($3 ~ /^"/ ? "" : "(long long)") $2)
}
/^#/ || /^$/ { next }

/^(struct|enum) [a-z_0-9]+ \{/ {
    within = $2
    if ((kind = $1) == "struct")
        say("struct " $2 ": size %zu, alignment %zu", "sizeof(struct " $2 "), _Alignof(struct " $2 ")")
    next
}
/^\}/ { kind = ""; next }
kind == "enum" { sub(/,/, "", $1); say("constant " $1 " %d", $1); next }

{
    $1 = $1
    statement = statement (statement == "" ? "" : " ") $0
    if (statement !~ /;$/)
        next
    if (kind == "struct")
        members(statement)
    else if (statement ~ /\(/)
        say("declaration <vfpu/" header "> " without_names(statement))
    statement = ""
}

END { printf "#include <stddef.h>\n#include <stdio.h>\n%sint main(void)\n{\n%s}\n", includes, body }
