#include "tools/output/chart.h"

#include <math.h>
#include <string.h>

#include "tools/output/html.h"

/* In pixels. */
#define WIDTH        880.0
#define LEFT         130.0
#define RIGHT        (WIDTH - 90)
#define TOP          34.0
#define ROW          24.0
#define BAR          16.0
#define LETTER       7.0
#define PLOT_LEFT    64.0
#define PLOT_RIGHT   (WIDTH - 190)
#define PLOT_HEIGHT  320.0
#define LABEL_MAX    17 /* letters that fit on the left */
#define KEY_NAME_MAX 20 /* and beside a plot */

#define INK   "#1f2328"
#define FAINT "#e1e5e9"

/* Okabe and Ito's, which the colour-blind can tell apart. */
static const char *const colours[] = {"#999999", "#e69f00", "#cc79a7", "#d55e00",
                                      "#56b4e9", "#009e73", "#0072b2"};
/* Lines often coincide, and then dashes let both be seen. */
static const char *const dashes[] = {"2 4", "none", "7 5", "none", "7 5", "none", "none"};

static const char *colour_at(size_t index)
{
    return colours[index % COUNT_OF(colours)];
}

static void draw_box(FILE *out, double x, double y, double width, double height, const char *fill)
{
    fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", x, y,
            width, height, fill);
}

static void draw_rule(FILE *out, double x1, double y1, double x2, double y2, const char *stroke)
{
    fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\"/>\n", x1, y1, x2, y2, stroke);
}

/* `y` is the text's middle. Past `most` bytes it is cut in the middle, since settings come last. */
static void draw_text(FILE *out, double x, double y, const char *anchor, const char *text, int most)
{
    char tag[96];
    int length = (int)strlen(text), head = most / 3;

    snprintf(tag, sizeof(tag), "text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\"", x, y + 4, anchor);
    if (!most || length <= most) {
        html_element(out, tag, "%s", text);
        return;
    }
    fputs("<g>", out);
    html_element(out, "title", "%s", text);
    html_element(out, tag, "%.*s…%s", head, text, text + length - (most - head - 1));
    fputs("</g>\n", out);
}

static void draw_number(FILE *out, double x, double y, const char *anchor, double value)
{
    char text[32];

    snprintf(text, sizeof(text), fabs(value) < 1000 ? "%.4g" : "%.0f", value);
    draw_text(out, x, y, anchor, text, 0);
}

static void begin(FILE *out, const char *title, double height)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"%.0f\" "
            "height=\"%.0f\" viewBox=\"0 0 %.0f %.0f\" font-family=\"sans-serif\" "
            "font-size=\"12\" fill=\"" INK "\">\n",
            WIDTH, height, WIDTH, height);
    html_element(out, "title", "%s", title);
    draw_box(out, 0, 0, WIDTH, height, "#fff");
    html_element(out, "text x=\"8\" y=\"19\" font-size=\"14\" font-weight=\"bold\"", "%s", title);
}

/* Returns where the next entry goes. */
static double draw_key(FILE *out, double x, double y, const char *name, const char *colour)
{
    draw_box(out, x, y - 6, 12, 12, colour);
    draw_text(out, x + 17, y, "start", name, 0);
    return x + 32 + LETTER * (double)strlen(name);
}

/* 1, 2 or 5 times a power of ten, which cuts `range` into about five. */
static double tick_step(double range)
{
    double power = pow(10, floor(log10(range / 5))), ratio = range / 5 / power;

    return power * (ratio < 1.5 ? 1 : ratio < 3.5 ? 2 : ratio < 7.5 ? 5 : 10);
}

/* A scale of values from LEFT to RIGHT, for rows from TOP down. */
struct scale {
    double least, most;
};

static double place(struct scale scale, double value)
{
    return LEFT + (value - scale.least) / (scale.most - scale.least) * (RIGHT - LEFT);
}

static double row_middle(size_t row)
{
    return TOP + ROW * ((double)row + 0.5);
}

static void draw_scale(FILE *out, struct scale scale, size_t rows, double finest)
{
    double step = fmax(tick_step(scale.most - scale.least), finest);
    double first = ceil(scale.least / step);

    for (int i = 0; (first + i) * step <= scale.most; i++) {
        double x = place(scale, (first + i) * step);

        draw_rule(out, x, TOP, x, TOP + ROW * (double)rows + 3, FAINT);
        draw_number(out, x, row_middle(rows), "middle", (first + i) * step);
    }
}

static double sum_of(const double *values, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

void chart_bars(FILE *out, const char *title, const char *const *parts, size_t part_count,
                const struct series *bars, size_t count)
{
    struct scale scale = {0, 0};
    double key = LEFT;

    for (size_t row = 0; row < count; row++)
        scale.most = fmax(scale.most, sum_of(bars[row].values, part_count));
    scale.most = scale.most > 0 ? scale.most : 1;
    begin(out, title, row_middle(count + 2));
    draw_scale(out, scale, count, 0);
    for (size_t row = 0; row < count; row++) {
        double y = row_middle(row), sum = 0;

        draw_text(out, LEFT - 8, y, "end", bars[row].name, LABEL_MAX);
        for (size_t i = 0; i < part_count; i++) {
            draw_box(out, place(scale, sum), y - BAR / 2, place(scale, bars[row].values[i]) - LEFT,
                     BAR, colour_at(3 + 3 * i));
            sum += bars[row].values[i];
        }
        draw_number(out, place(scale, sum) + 6, y, "start", sum);
    }
    for (size_t i = 0; i < part_count; i++)
        key = draw_key(out, key, row_middle(count + 1), parts[i], colour_at(3 + 3 * i));
    fputs("</svg>\n", out);
}

void chart_spreads(FILE *out, const char *title, const struct spread *spreads, size_t count)
{
    struct scale scale = {0, 0};

    for (size_t row = 0; row < count; row++)
        scale.most = fmax(scale.most, spreads[row].summary.max);
    scale.most = scale.most > 0 ? scale.most : 1;
    begin(out, title, row_middle(count + 1));
    draw_scale(out, scale, count, 0);
    for (size_t row = 0; row < count; row++) {
        const struct summary *summary = &spreads[row].summary;
        double y = row_middle(row), left = place(scale, summary->lower_quartile);

        draw_text(out, LEFT - 8, y, "end", spreads[row].name, LABEL_MAX);
        draw_rule(out, place(scale, summary->min), y, place(scale, summary->max), y, INK);
        draw_box(out, left, y - BAR / 2, place(scale, summary->upper_quartile) - left, BAR,
                 colour_at(4));
        draw_box(out, place(scale, summary->median) - 1, y - BAR / 2, 2, BAR, INK);
        draw_number(out, WIDTH - 16, y, "end", summary->median);
    }
    fputs("</svg>\n", out);
}

static double plot_x(const struct plot *plot, double x)
{
    return PLOT_LEFT + log(x / plot->x[0]) / log(plot->x[plot->points - 1] / plot->x[0]) *
                           (PLOT_RIGHT - PLOT_LEFT);
}

static double plot_y(const struct plot *plot, double y)
{
    return TOP + PLOT_HEIGHT * (1 - y / plot->y_most);
}

static void draw_axes(FILE *out, const struct plot *plot)
{
    static const double multiples[] = {1, 2, 5};
    double bottom = TOP + PLOT_HEIGHT, step = tick_step(plot->y_most);
    double first = plot->x[0], last = plot->x[plot->points - 1];

    for (int i = 0; i * step <= plot->y_most; i++) {
        draw_rule(out, PLOT_LEFT, plot_y(plot, i * step), PLOT_RIGHT, plot_y(plot, i * step),
                  FAINT);
        draw_number(out, PLOT_LEFT - 8, plot_y(plot, i * step), "end", i * step);
    }
    for (int power = (int)floor(log10(first)); power <= (int)ceil(log10(last)); power++) {
        for (size_t i = 0; i < COUNT_OF(multiples); i++) {
            double x = multiples[i] * pow(10, power);

            if (x < first || x > last)
                continue;
            draw_rule(out, plot_x(plot, x), TOP, plot_x(plot, x), bottom + 3, FAINT);
            draw_number(out, plot_x(plot, x), bottom + 13, "middle", x);
        }
    }
    if (plot->mark >= first && plot->mark <= last) {
        draw_rule(out, plot_x(plot, plot->mark), TOP, plot_x(plot, plot->mark), bottom, INK);
        draw_text(out, plot_x(plot, plot->mark) + 5, bottom - 10, "start", plot->mark_name, 0);
    }
    draw_text(out, (PLOT_LEFT + PLOT_RIGHT) / 2, bottom + 33, "middle", plot->x_title, 0);
    fputs("<g transform=\"rotate(-90)\">", out);
    draw_text(out, -(TOP + PLOT_HEIGHT / 2), 16, "middle", plot->y_title, 0);
    fputs("</g>\n", out);
}

/* Starts a path, and leaves its `d` attribute open. */
static void draw_points(FILE *out, const struct plot *plot, const double *values)
{
    fputs("<path d=\"", out);
    for (size_t i = 0; i < plot->points; i++)
        fprintf(out, "%c%.1f %.1f", i ? 'L' : 'M', plot_x(plot, plot->x[i]),
                plot_y(plot, fmin(values[i], 100 * plot->y_most)));
}

/* The last line is drawn on top, and bold. */
static void end_line(FILE *out, size_t index, size_t count)
{
    bool last = index + 1 == count;

    fprintf(out, "\" fill=\"none\" stroke=\"%s\" stroke-width=\"%d\" stroke-dasharray=\"%s\"/>\n",
            colour_at(index), last ? 3 : 2, last ? "none" : dashes[index % COUNT_OF(dashes)]);
}

void chart_lines(FILE *out, const struct plot *plot, const struct series *lines, size_t count)
{
    const char *const shade = "#eef1f4";

    begin(out, plot->title, fmax(TOP + PLOT_HEIGHT + 48, row_middle(count + 1)));
    draw_points(out, plot, plot->floor->values);
    fprintf(out, "V%.1fH%.1fz\" fill=\"%s\"/>\n", TOP + PLOT_HEIGHT, PLOT_LEFT, shade);
    draw_key(out, PLOT_RIGHT + 28, row_middle(count), plot->floor->name, shade);
    draw_axes(out, plot);
    /* An inner viewport cuts off what leaves the plot, and needs no id that a page might repeat. */
    fprintf(out, "<svg y=\"%.0f\" height=\"%.0f\" viewBox=\"0 %.0f %.0f %.0f\">\n", TOP,
            PLOT_HEIGHT + 2, TOP, WIDTH, PLOT_HEIGHT + 2);
    for (size_t i = 0; i < count; i++) {
        draw_points(out, plot, lines[i].values);
        end_line(out, i, count);
    }
    fputs("</svg>\n", out);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "<path d=\"M%.1f %.1fh24", PLOT_RIGHT + 16, row_middle(i));
        end_line(out, i, count);
        draw_text(out, PLOT_RIGHT + 45, row_middle(i), "start", lines[i].name, KEY_NAME_MAX);
    }
    fputs("</svg>\n", out);
}

/* All of a strip's cells of one shade make one path. */
static void draw_cells(FILE *out, const unsigned char *cells, size_t length, size_t shade, double y,
                       const char *colour)
{
    struct scale scale = {0, (double)length};

    fprintf(out, "<path fill=\"%s\" d=\"", colour);
    for (size_t start = 0, end; start < length; start = end) {
        for (end = start + 1; end < length && cells[end] == cells[start];)
            end++;
        if (cells[start] == shade)
            fprintf(out, "M%.1f %.0fH%.1fv%.0fH%.1fz", place(scale, (double)start), y - BAR / 2,
                    place(scale, (double)end), BAR, place(scale, (double)start));
    }
    fputs("\"/>\n", out);
}

void chart_strips(FILE *out, const char *title, const struct shade *shades, size_t shade_count,
                  const struct strip *strips, size_t count, size_t length)
{
    double key = LEFT;

    begin(out, title, row_middle(count + 2));
    draw_scale(out, (struct scale){0, (double)length}, count, 1);
    for (size_t row = 0; row < count; row++) {
        draw_text(out, LEFT - 8, row_middle(row), "end", strips[row].name, LABEL_MAX);
        for (size_t i = 0; i < shade_count; i++)
            if (memchr(strips[row].cells, (int)i, length))
                draw_cells(out, strips[row].cells, length, i, row_middle(row), shades[i].colour);
    }
    for (size_t i = 0; i < shade_count; i++)
        key = draw_key(out, key, row_middle(count + 1), shades[i].name, shades[i].colour);
    fputs("</svg>\n", out);
}
