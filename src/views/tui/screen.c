#include "base/progress.h"
#include "views/tui/browser.h"
#include "views/words.h"

#include <curses.h>
#include <inttypes.h>
#include <langinfo.h>
#include <math.h>
#include <wchar.h>

enum { PAIR_HOT = 1, PAIR_WARM, PAIR_ACCENT };
enum { HEAD_LINES = 2, FOOT_LINES = 1, BAR_WIDTH = 8, WIDE_SCREEN = 100 };

void screen_set_colors(void)
{
    const char *refusal = getenv("NO_COLOR");
    if ((refusal && *refusal) || start_color() == ERR)
        return;
    use_default_colors();
    init_pair(PAIR_HOT, COLOR_RED, -1);
    init_pair(PAIR_WARM, COLOR_YELLOW, -1);
    init_pair(PAIR_ACCENT, COLOR_CYAN, -1);
}

static bool has_unicode(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

// As much as fits the line, short of its last column, where the cursor would wrap.
static void put(attr_t style, const char *text)
{
    attrset(style);
    mbstate_t state = {0};
    for (const char *end = text + strlen(text); text < end;) {
        wchar_t letter = 0;
        size_t length = mbrtowc(&letter, text, (size_t)(end - text), &state);
        if (length > (size_t)(end - text) || wcwidth(letter) < 0) {
            state = (mbstate_t){0};
            letter = L'?';
            length = length > (size_t)(end - text) ? 1 : length;
        }
        if (getcurx(stdscr) + wcwidth(letter) >= COLS)
            break;
        addnwstr(&letter, 1);
        text += length;
    }
}

#define put_format(style, ...)                                   \
    do {                                                         \
        SCOPED(memory) char *text_ = memory_format(__VA_ARGS__); \
        put(style, text_);                                       \
    } while (0)

static void draw_tabs(const struct browser *browser)
{
    static const char *const names[PANE_COUNT] = {"top-down", "bottom-up", "functions", "callers", "replay"};
    move(0, 0);
    enum pane_kind last = browser_has_replay(browser) ? PANE_REPLAY : PANE_CALLERS;
    for (enum pane_kind kind = 0; kind <= last; kind++) {
        attr_t style = kind == browser->shown ? A_REVERSE | A_BOLD | COLOR_PAIR(PAIR_ACCENT) : A_NORMAL;
        put(style, " ");
        put_format(style | A_UNDERLINE, "%c", names[kind][0]);
        put_format(style, "%s ", names[kind] + 1);
    }
    put_format(A_BOLD, "  %s", browser->title);
    put_format(A_NORMAL, "  %s", amount_text(outline_total(&browser->outline), browser->query->unit).text);
    if (browser->loader)
        put_format(COLOR_PAIR(PAIR_WARM), " so far");
}

static void put_heading(const struct browser *browser, enum table_order order, int width, const char *text)
{
    bool is_sorted = browser->shown == PANE_FUNCTIONS && browser->order == order;
    put_format(is_sorted ? A_BOLD | COLOR_PAIR(PAIR_ACCENT) : A_BOLD, "%*s", width, text);
}

// Going upward, a row's total is the part of the first row's time that came by that way.
static bool has_self_column(const struct browser *browser)
{
    return browser->shown == PANE_TOP_DOWN || browser->shown == PANE_FUNCTIONS;
}

static void draw_headings(const struct browser *browser)
{
    move(1, 0);
    if (browser->shown == PANE_REPLAY) {
        put_format(A_BOLD, "%11s%11s  Call", "Start", "Duration");
        return;
    }
    put_format(A_BOLD, "%*s%7s", COLS >= WIDE_SCREEN ? BAR_WIDTH : 0, "", "Share");
    put_heading(browser, ORDER_TOTAL, 11, browser->shown == PANE_BOTTOM_UP ? "Self" : "Total");
    if (has_self_column(browser))
        put_heading(browser, ORDER_SELF, 11, "Self");
    put_heading(browser, ORDER_COUNT, 11, browser->query->recording->samples ? "Samples" : "Calls");
    put_heading(browser, ORDER_NAME, 0, has_self_column(browser) ? "  Function" : "  Function, and its callers");
}

static void put_bar(attr_t style, double share)
{
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    int length = (int)(lround(share * (BAR_WIDTH * 8)));
    for (int cell = 0; cell < BAR_WIDTH; cell++) {
        int filled = MAX(0, MIN(length - 8 * cell, 8));
        put(style, has_unicode() ? eighths[filled] : filled >= 4 ? "#" : " ");
    }
}

static void put_figures(const struct browser *browser, const struct row *row, uint64_t whole)
{
    enum unit unit = browser->query->unit;
    bool is_by_self = browser->shown == PANE_FUNCTIONS && browser->order == ORDER_SELF;
    uint64_t part = is_by_self ? row->weights.self : row->weights.total;
    double share = whole ? (double)part / (double)whole : 0;
    attr_t heat = share >= 0.2 ? COLOR_PAIR(PAIR_HOT) : share >= 0.02 ? COLOR_PAIR(PAIR_WARM) : A_NORMAL;
    if (COLS >= WIDE_SCREEN)
        put_bar(heat, share);
    put_format(heat, "%7s", percent_text(part, whole).text);
    put_format(A_NORMAL, " %10s", amount_text(row->weights.total, unit).text);
    if (has_self_column(browser))
        put_format(A_NORMAL, " %10s", amount_text(row->weights.self, unit).text);
    put_format(A_NORMAL, " %10" PRIu64 "  ", row->weights.count);
}

static const struct listed_call *call_of(const struct browser *browser, const struct row *row)
{
    bool is_call = browser->shown == PANE_REPLAY && (row->kind == ROW_FUNCTION || row->kind == ROW_TASK);
    return is_call ? &browser->calls.calls.items[row->id] : NULL;
}

static void put_times(const struct browser *browser, const struct listed_call *call, uint64_t origin)
{
    // Weights have no place on the recording's clock.
    bool has_start = call && !(browser->query->rules->actions & ACTION_WEIGHT);
    put_format(A_DIM, "%11s", has_start ? amount_text(call->start - origin, browser->query->unit).text : "");
    put_format(A_NORMAL, " %10s  ",
               has_start || (call && call->level) ? amount_text(call->duration, browser->query->unit).text : "");
}

// `hidden` levels of indentation are left out, so that the cursor's row stays in sight however deep it is.
static void put_name(struct browser *browser, const struct row *row, uint32_t hidden)
{
    const char *open = has_unicode() ? "▾ " : "- ", *closed = has_unicode() ? "▸ " : "+ ";
    const char *text = call_of(browser, row) ? call_of(browser, row)->text : row_text(browser, row);
    if (row->depth < hidden)
        put(A_DIM, "< ");
    else
        put_format(A_NORMAL, "%*s", 2 * (int)MIN(row->depth - hidden, (uint32_t)COLS), "");
    if (browser->shown != PANE_FUNCTIONS)
        put(A_DIM, row->is_open ? open : row->has_children ? closed : "  ");
    bool matches = browser->sought && row->kind == ROW_FUNCTION && strcasestr(text, browser->sought);
    put(matches ? A_BOLD | COLOR_PAIR(PAIR_ACCENT) : row->kind > ROW_TASK ? A_DIM : A_NORMAL, text);
}

static void draw_rows(struct browser *browser)
{
    enum { FIGURES_WIDTH = 50, LEVEL_STEP = 4 };
    struct pane *pane = browser_pane(browser);
    size_t size = browser->page_size;
    pane->top = MIN(pane->top, pane->rows.count - MIN(size, pane->rows.count));
    pane->top = MAX(MIN(pane->top, pane->cursor), pane->cursor + 1 - MIN(size, pane->cursor + 1));
    uint32_t levels = (uint32_t)MAX((COLS - FIGURES_WIDTH) / 4, LEVEL_STEP);
    uint32_t depth = pane_row(pane) ? pane_row(pane)->depth : 0;
    uint32_t hidden = depth > levels ? (depth - levels + LEVEL_STEP - 1) / LEVEL_STEP * LEVEL_STEP : 0;
    uint64_t whole = outline_total(&browser->outline), origin = recording_origin(browser->query->recording);
    for (size_t i = pane->top; i < MIN(pane->top + size, pane->rows.count); i++) {
        const struct row *row = &pane->rows.items[i];
        move(HEAD_LINES + (int)(i - pane->top), 0);
        if (browser->shown == PANE_REPLAY)
            put_times(browser, call_of(browser, row), origin);
        else
            put_figures(browser, row, whole);
        put_name(browser, row, hidden);
        if (i == pane->cursor)
            mvchgat(HEAD_LINES + (int)(i - pane->top), 0, -1, A_REVERSE, 0, NULL);
    }
    if (!pane->rows.count && move(HEAD_LINES, 2) == OK)
        put(A_DIM, browser->loader ? "(reading...)" : "(nothing to show)");
}

static void draw_help(void)
{
    static const char *const lines[][2] = {
        {"t b f r", "top-down, bottom-up, functions, replay; Tab takes the next"},
        {"c", "the callers of this function; Backspace goes back"},
        {"Up Down j k", "move; also PgUp, PgDn, Home or g, End or G"},
        {"Enter Space", "fold or unfold; among the functions, show the callers"},
        {"Right l", "unfold, or go to the first row within"},
        {"Left h", "fold, or go to the row outside"},
        {"z", "fold everything"},
        {"x", "jump to the hottest path from here"},
        {"/ n N", "search for a name; the next match; the one before"},
        {"s", "sort the functions by self, total, count or name"},
        {"@", "in the replay, go to a time, such as 1.5ms"},
        {"e", "open the function's source in $VISUAL or $EDITOR"},
        {"q", "quit"},
    };
    for (int i = 0; i < (int)COUNT_OF(lines) && HEAD_LINES + i < LINES - FOOT_LINES; i++) {
        move(HEAD_LINES + i, 0);
        put_format(A_BOLD | COLOR_PAIR(PAIR_ACCENT), "  %-13s", lines[i][0]);
        put(A_NORMAL, lines[i][1]);
    }
}

static void draw_foot(struct browser *browser)
{
    const struct pane *pane = browser_pane(browser);
    move(LINES - 1, 0);
    clrtoeol();
    if (browser->prompt)
        put_format(A_NORMAL, "%s%.*s", browser->prompt, (int)browser->typed.count,
                   browser->typed.count ? browser->typed.items : "");
    else if (browser->shows_help)
        put(A_DIM, "Any key goes back.");
    else if (browser->message)
        put(A_BOLD, browser->message);
    else if (browser->loader)
        put_format(COLOR_PAIR(PAIR_WARM), "Reading: %.1f million events so far", (double)progress_count() / 1e6);
    else
        put_format(A_DIM, "%zu/%zu   ? help   / search   x hottest path   c callers   e edit   q quit",
                   pane->cursor + (pane->rows.count != 0), pane->rows.count);
}

void screen_draw(struct browser *browser)
{
    browser->page_size = (size_t)MAX(LINES - HEAD_LINES - FOOT_LINES, 1);
    attrset(A_NORMAL);
    erase();
    draw_tabs(browser);
    if (browser->shows_help) {
        draw_help();
    } else if (LINES > HEAD_LINES) {
        draw_headings(browser);
        draw_rows(browser);
    }
    draw_foot(browser);
    curs_set(browser->prompt != NULL);
    refresh();
}
