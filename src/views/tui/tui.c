// Keys come first. Between them, the browser reads the recording and prepares its panes, a few milliseconds at a time.
#include "views/tui/tui.h"

#include "base/clock.h"
#include "base/text.h"
#include "views/tui/browser.h"
#include "views/words.h"

#include <curses.h>
#include <locale.h>

// In milliseconds.
enum { SLICE = 10, FIRST_DRAWING = 300, DRAWING_GAP = 250, ESCAPE_DELAY = 25 };
enum { FIRST_LEVELS = 8 };

struct session {
    struct browser browser;
    struct call_tree_builder *builder;
    uint64_t next_drawing; // while it loads
    bool has_rows;
    FILE *keyboard;
    SCREEN *screen;
};

static void session_fini(struct session *session)
{
    struct browser *browser = &session->browser;
    if (session->screen) {
        endwin();
        delscreen(session->screen);
    }
    if (session->keyboard)
        fclose(session->keyboard);
    call_source_destroy(browser->loader);
    call_tree_builder_destroy(session->builder);
    for (struct pane *pane = browser->panes; pane < browser->panes + PANE_COUNT; pane++) {
        vector_fini(&pane->rows);
        map_fini(&pane->folds);
        explorer_fini(&pane->explorer);
    }
    call_list_fini(&browser->calls);
    call_graph_fini(&browser->graph);
    call_tree_fini(&browser->tree);
    vector_fini(&browser->typed);
    free(browser->sought);
    free(browser->message);
}
SCOPE_FINISHES(session)

static uint64_t milliseconds(void)
{
    return monotonic_now() / 1000000;
}

static struct error *load_until(struct session *session, uint64_t deadline)
{
    struct browser *browser = &session->browser;
    uint64_t time = 0;
    do {
        struct call_batch batch;
        TRY(browser->loader->read(browser->loader, &batch));
        if (!batch.count) {
            call_source_destroy(MOVE(browser->loader));
            return NULL;
        }
        call_tree_builder_add(session->builder, batch);
        time = batch.events[batch.count - 1].time;
    } while (milliseconds() < deadline);
    call_tree_builder_settle(session->builder, time);
    return NULL;
}

static void show_news(struct session *session)
{
    struct browser *browser = &session->browser;
    for (enum pane_kind kind = 0; kind < PANE_COUNT; kind++)
        browser->panes[kind].is_current = false;
    pane_update(browser, browser->shown);
    struct pane *pane = browser_pane(browser);
    if (!session->has_rows && pane->rows.count && browser->shown == PANE_TOP_DOWN) {
        pane_open_hottest(pane, pane->rows.items, FIRST_LEVELS);
        pane_update(browser, browser->shown);
    }
    session->has_rows |= pane->rows.count;
    session->next_drawing = milliseconds() + DRAWING_GAP;
}

// The row on the screen, or just below it, that stands for calls which are not listed yet. NULL if there is none.
static const struct row *unlisted_row(struct browser *browser)
{
    const struct pane *pane = browser_pane(browser);
    size_t end = browser->shown == PANE_REPLAY ? MIN(pane->top + 2 * browser->page_size, pane->rows.count) : 0;
    for (size_t i = pane->top; i < end; i++)
        if (pane->rows.items[i].kind == ROW_LATER)
            return &pane->rows.items[i];
    return NULL;
}

// The panes that take a walk of the whole tree are made ahead of the key that asks for them.
static enum pane_kind unprepared_pane(const struct browser *browser)
{
    enum pane_kind kind = PANE_TOP_DOWN;
    while (kind <= PANE_FUNCTIONS && browser->panes[kind].is_current)
        kind++;
    return kind <= PANE_FUNCTIONS ? kind : PANE_COUNT;
}

static bool has_work(struct browser *browser)
{
    return browser->loader || unlisted_row(browser) || unprepared_pane(browser) != PANE_COUNT;
}

static struct error *work(struct session *session, bool *has_news)
{
    struct browser *browser = &session->browser;
    const struct row *row = unlisted_row(browser);
    *has_news = false;
    if (browser->loader) {
        TRY(load_until(session, milliseconds() + SLICE));
        if ((*has_news = !browser->loader || milliseconds() >= session->next_drawing))
            show_news(session);
    } else if (row) {
        size_t count = browser->calls.calls.count;
        TRY(call_list_advance(&browser->calls, row->id));
        if ((*has_news = browser->calls.calls.count > count || browser->calls.calls.items[row->id].is_listed))
            pane_update(browser, PANE_REPLAY);
    } else {
        pane_update(browser, unprepared_pane(browser));
    }
    return NULL;
}

static struct error *open_terminal(struct session *session)
{
    // The recording may have come through standard input.
    if (!(session->keyboard = fopen("/dev/tty", "re")))
        return error_system("tui needs a terminal: /dev/tty");
    setlocale(LC_CTYPE, "");
    // $LINES and $COLUMNS would fix the size for good, and any parent that uses readline leaves them behind.
    unsetenv("LINES");
    unsetenv("COLUMNS");
    if (!(session->screen = newterm(NULL, stdout, session->keyboard)))
        return error_new("tui does not know this kind of terminal; $TERM names it");
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY);
    screen_set_colors();
    return NULL;
}

static struct error *serve(struct session *session)
{
    struct browser *browser = &session->browser;
    for (bool has_news = true; !browser->is_done;) {
        if (has_news)
            screen_draw(browser);
        bool is_busy = has_work(browser);
        nodelay(stdscr, is_busy);
        errno = 0;
        int key = getch();
        has_news = true;
        if (key != ERR)
            TRY(browser_press(browser, key));
        else if (is_busy)
            TRY(work(session, &has_news));
        else
            browser->is_done = errno != EINTR; // the terminal is gone
    }
    return NULL;
}

struct error *tui_run(struct query *query, bool *is_whole)
{
    struct recording *recording = query->recording;
    SCOPED(session) struct session session = {.browser = {.query = query, .title = recording_title(recording)}};
    struct browser *browser = &session.browser;
    call_tree_init_empty(&browser->tree);
    browser->tree.options.merges_names = true;
    browser->outline = (struct outline){&browser->tree, TRIE_ROOT, query};
    session.builder = call_tree_builder_create(&browser->tree, query);
    browser->loader = query_open_in_turn(query);
    // Samples and summaries come as paths, whose figures are there only at their ends.
    TRY(load_until(&session, browser_has_replay(browser) ? milliseconds() + FIRST_DRAWING : UINT64_MAX));
    show_news(&session);
    if (recording->warnings.count)
        browser->message = text_printable(recording->warnings.items[0]);
    TRY(open_terminal(&session)); // NOLINT(clang-analyzer-unix.Stream): session_fini() closes it
    TRY(serve(&session));         // NOLINT(clang-analyzer-unix.Stream): session_fini() closes it
    *is_whole = !browser->loader;
    return NULL;
}
