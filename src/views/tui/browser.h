// What the parts of the terminal browser share. A pane's rows are made anew from its tree whenever anything changes.
#pragma once

#include "model/call_graph.h"
#include "model/explorer.h"
#include "views/tui/calls.h"

enum pane_kind { PANE_TOP_DOWN, PANE_BOTTOM_UP, PANE_FUNCTIONS, PANE_CALLERS, PANE_REPLAY, PANE_COUNT };
enum table_order { ORDER_SELF, ORDER_TOTAL, ORDER_COUNT, ORDER_NAME, ORDER_LIMIT };

// In a replay, the last two stand for callees that are not listed. Their id is the caller's.
enum row_kind { ROW_FUNCTION, ROW_TASK, ROW_EARLIER, ROW_LATER };

struct row {
    uint64_t key; // a hash of its path, which outlasts the tree
    struct weights weights;
    function_id function;
    uint32_t id; // of its branch or call
    uint32_t depth;
    uint8_t kind; // enum row_kind
    bool has_children, is_open;
};

struct pane {
    VECTOR(struct row) rows;
    size_t cursor, top;
    struct map folds; // by key: FOLD_OPEN or FOLD_CLOSED
    struct explorer explorer;
    bool is_current; // its rows have all that has been read
};

enum { FOLD_CLOSED = 1, FOLD_OPEN };

struct browser {
    struct query *query;
    struct call_tree tree;
    struct outline outline;
    struct call_graph graph;
    struct call_list calls;
    struct pane panes[PANE_COUNT];
    enum pane_kind shown, earlier;
    enum table_order order;
    function_id called; // whose callers are shown
    bool has_called;

    struct call_source *loader; // NULL once all is read
    bool shows_help, is_done;
    const char *prompt; // NULL unless the user is typing
    VECTOR(char) typed;
    char *sought, *message;
    const char *title;
    size_t page_size; // of rows on the screen
};

static inline struct pane *browser_pane(struct browser *browser)
{
    return &browser->panes[browser->shown];
}

static inline bool browser_has_replay(const struct browser *browser)
{
    return !browser->query->recording->samples && !browser->query->recording->is_summary;
}

// NULL if the pane is empty.
static inline const struct row *pane_row(const struct pane *pane)
{
    return pane->rows.count ? &pane->rows.items[pane->cursor] : NULL;
}

static inline uint64_t row_key(uint64_t parent, uint64_t step)
{
    uint64_t mixed = (parent + step + 1) * 0x9e3779b97f4a7c15U;
    return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U;
}

static inline uint64_t call_key(call_id id, enum row_kind kind)
{
    return (uint64_t)id << 2 | (kind == ROW_TASK ? ROW_FUNCTION : kind);
}

#define browser_say(browser, ...) (free((browser)->message), (browser)->message = memory_format(__VA_ARGS__))

// ---- rows.c ----

// Makes the rows again, and keeps the cursor on its row.
void pane_update(struct browser *browser, enum pane_kind kind);
// The same for the shown pane, with the cursor on the row of this key if there is one.
void pane_update_to(struct browser *browser, uint64_t key);
void pane_set_fold(struct pane *pane, uint64_t key, bool is_open);
// Opens up to `levels` rows from this one down, while a callee outweighs its caller's own time. Returns the last's key.
uint64_t pane_open_hottest(struct pane *pane, const struct row *row, size_t levels);
const char *row_text(struct browser *browser, const struct row *row);

// ---- screen.c ----

void screen_set_colors(void);
void screen_draw(struct browser *browser);

// ---- keys.c ----

MUST_CHECK struct error *browser_press(struct browser *browser, int key);
