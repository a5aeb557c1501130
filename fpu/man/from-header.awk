# SPDX-License-Identifier: MIT
# Turns a public header into a manual page, so that the two cannot disagree.
#   awk -v version=V -v page=NAME -v errors=ERROR.H -v example=FILE.C -f from-header.awk HEADER
# With -v list=1, prints the names of its functions instead.
#
# The header's first comment is the description. After that, a paragraph is a comment and the
# declarations that it describes. An indented line of a comment is code.

function escape(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

function prose(text,    lines, count, i, line, out, code) {
    count = split(text, lines, "\n")
    for (i = 1; i < count; i++) {
        line = escape(lines[i])
        if ((lines[i] ~ /^    /) != code)
            out = out ((code = !code) ? ".EX\n" : ".EE\n")
        while (!code && match(line, /`[^`]*`/))
            line = substr(line, 1, RSTART - 1) "\\fI" substr(line, RSTART + 1, RLENGTH - 2) "\\fP" \
                substr(line, RSTART + RLENGTH)
        out = out (lines[i] == "" ? ".sp" : line) "\n"
    }
    return out (code ? ".EE\n" : "")
}

function end_paragraph() {
    if (declarations != "")
        body = body ".PP\n.nf\n.ft B\n" declarations ".ft\n.fi\n" \
            (comment == "" ? "" : ".RS 4\n" prose(comment) ".RE\n")
    else if (comment != "")
        body = body ".PP\n" prose(comment)
    comment = declarations = ""
}

# The errors that the header names, as error.h describes them.
function errors_section(    line, name, out) {
    while ((getline line <errors) > 0) {
        if (!match(line, /VFPU_E[A-Z]+ = /) || !((name = substr(line, RSTART, RLENGTH - 3)) in named))
            continue
        gsub(/.*\/\* | \*\//, "", line)
        out = out ".TP\n.B " name "\n" escape(toupper(substr(line, 1, 1)) substr(line, 2)) ".\n"
    }
    return out == "" ? "None.\n" : "The text above says which call fails with which, and when.\n" out
}

function example_section(    line, out) {
    while ((getline line <example) > 0)
        if (line !~ /SPDX-License/)
            out = out escape(line) "\n"
    return ".EX\n" out ".EE\n"
}

/SPDX-License/ { next }

{
    for (rest = $0; match(rest, /VFPU_E[A-Z]+/); rest = substr(rest, RSTART + RLENGTH))
        named[substr(rest, RSTART, RLENGTH)]
    returns_errors = returns_errors || /^int vfpu_/
}

in_comment || /^\/\*/ {
    if (!in_comment && declarations != "")
        end_paragraph()
    in_comment = $0 !~ /\*\/$/
    bare = $0 ~ /^(\/\*| \*\/)$/
    sub(/ ?\*\/$/, "")
    sub(/^[\/ ]\* ?/, "")
    if (!bare)
        comment = comment $0 "\n"
    next
}

description == "" { description = comment; comment = "" }
/^#(if|else|endif|include)|_DECLS|^#define VFPU_[A-Z]*_H$/ { next }
/^$/ && !in_braces { end_paragraph(); next }

{
    if (/\{$/ || /^\}/)
        in_braces = /\{$/
    if (/^[a-z]/ && !/^typedef/ && match($0, /vfpu_[a-z0-9_]*\(/))
        functions = functions (functions == "" ? "" : ", ") substr($0, RSTART, RLENGTH - 1)
    declarations = declarations escape($0) "\n"
}

END {
    if (list) {
        gsub(/,/, "", functions)
        print functions
        exit
    }
    end_paragraph()
    header = FILENAME
    sub(/.*\//, "", header)
    summary = description
    sub(/[.:][ \n].*/, "", summary)
    if (summary !~ /^.[A-Z]/)
        summary = tolower(substr(summary, 1, 1)) substr(summary, 2)
    printf ".TH %s 3 \"\" \"libvfpu %s\"\n.nh\n.ad l\n", toupper(page), version
    printf ".SH NAME\n%s, %s \\- %s\n", page, functions, summary
    printf ".SH SYNOPSIS\n.B #include <vfpu/%s>\n", header
    printf ".PP\nLink with\n.BR \"pkg\\-config \\-\\-libs vfpu\" .\n"
    printf ".SH DESCRIPTION\n%s.SH INTERFACE\n%s", prose(description), body
    printf ".SH RETURN VALUE\n"
    if (returns_errors)
        printf "A function of type\n.I int\nreturns 0 on success, unless more is said above, and " \
            "otherwise a negative error, which\n.BR vfpu_strerror (3)\ndescribes. " \
            "The others cannot fail.\n"
    else
        printf "As said above. These functions cannot fail.\n"
    printf ".SH ERRORS\n%s", returns_errors ? errors_section() : "None.\n"
    printf ".SH EXAMPLES\n%s", example_section()
    printf ".SH SEE ALSO\n.BR libvfpu (3)\n"
}
