#include "views/tui/browser.h"

void pane_set_fold(struct pane *pane, uint64_t key, bool is_open)
{
    *map_put(&pane->folds, key) = is_open ? FOLD_OPEN : FOLD_CLOSED;
}

// Returns whether it is open.
static bool add_row(struct pane *pane, struct row row)
{
    row.is_open = row.has_children && map_get(&pane->folds, row.key) == FOLD_OPEN;
    vector_push(&pane->rows, row);
    return row.is_open;
}

// ---- Trees of functions ----

static void list_branches(struct pane *pane)
{
    struct level {
        branch_id next, end;
        uint64_t key;
    };
    SCOPED(vector) VECTOR(struct level) levels = {0};
    const struct branch *branch = explorer_expand(&pane->explorer, BRANCH_ROOT);
    vector_push(&levels, (struct level){branch->first_child, branch->first_child + branch->child_count});
    while (levels.count) {
        struct level *level = vector_last(&levels);
        if (level->next == level->end) {
            levels.count--;
            continue;
        }
        branch_id id = level->next++;
        branch = &pane->explorer.branches.items[id];
        uint64_t key = row_key(level->key, branch->function);
        if (!add_row(pane, (struct row){key, branch->weights, branch->function, id, (uint32_t)levels.count - 1,
                                        .has_children = branch->has_children}))
            continue;
        branch = explorer_expand(&pane->explorer, id);
        vector_push(&levels, (struct level){branch->first_child, branch->first_child + branch->child_count, key});
    }
}

uint64_t pane_open_hottest(struct pane *pane, const struct row *row, size_t levels)
{
    uint64_t key = row->key;
    for (branch_id id = row->id; levels--;) {
        const struct branch *branch = explorer_expand(&pane->explorer, id);
        if (!branch->child_count)
            break;
        const struct branch *heaviest = &pane->explorer.branches.items[branch->first_child];
        pane_set_fold(pane, key, true);
        if (heaviest->weights.total < branch->weights.self)
            break;
        key = row_key(key, heaviest->function);
        id = branch->first_child;
    }
    return key;
}

static void renew_tree(struct browser *browser, enum pane_kind kind)
{
    struct explorer *explorer = &browser->panes[kind].explorer;
    explorer_fini(explorer);
    if (kind == PANE_TOP_DOWN)
        explorer_init_top_down(explorer, &browser->outline);
    else if (kind == PANE_BOTTOM_UP)
        explorer_init_bottom_up(explorer, &browser->outline);
    else
        explorer_init_callers(explorer, &browser->outline, browser->called);
}

// ---- The table ----

static uint64_t figure_of(const struct row *row, enum table_order order)
{
    return order == ORDER_SELF ? row->weights.self : order == ORDER_TOTAL ? row->weights.total : row->weights.count;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    struct browser *browser = context;
    const struct row *a = left, *b = right;
    int order = browser->order == ORDER_NAME ? strcmp(row_text(browser, a), row_text(browser, b))
                                             : COMPARE(figure_of(b, browser->order), figure_of(a, browser->order));
    return order ? order : COMPARE(a->function, b->function);
}

static void list_functions(struct browser *browser, struct pane *pane)
{
    if (!pane->is_current) {
        call_graph_fini(&browser->graph);
        call_graph_init(&browser->graph, &browser->outline, false);
    }
    for (size_t i = 1; i < browser->graph.vertices.count; i++) {
        const struct vertex *vertex = &browser->graph.vertices.items[i];
        add_row(pane, (struct row){row_key(0, vertex->function), vertex->weights, vertex->function});
    }
    vector_sort_with(&pane->rows, compare_rows, browser);
}

// ---- The replay ----

// Returns whether it is open.
static bool add_call(struct pane *pane, const struct call_list *list, call_id id, enum row_kind kind)
{
    const struct listed_call *call = &list->calls.items[id];
    bool is_call = kind == ROW_FUNCTION || kind == ROW_TASK;
    return add_row(pane, (struct row){call_key(id, kind),
                                      {call->duration},
                                      call->function,
                                      id,
                                      call->level + !is_call,
                                      (uint8_t)kind,
                                      is_call && call->has_children});
}

static void list_task(struct pane *pane, const struct call_list *list, call_id task)
{
    SCOPED(vector) VECTOR(call_id) callers = {0};
    const struct listed_call *calls = list->calls.items;
    call_id id = task;
    do {
        if (add_call(pane, list, id, callers.count ? ROW_FUNCTION : ROW_TASK)) {
            vector_push(&callers, id);
            if (calls[id].has_skipped)
                add_call(pane, list, id, ROW_EARLIER);
            id = calls[id].first_child;
        } else {
            id = calls[id].next_sibling;
        }
        while (!id && callers.count) {
            call_id caller = callers.items[--callers.count];
            if (!calls[caller].is_listed)
                add_call(pane, list, caller, ROW_LATER);
            id = calls[caller].next_sibling;
        }
    } while (id);
}

// The other sources must wait for the one that loads.
static void list_calls(struct browser *browser, struct pane *pane)
{
    if (browser->loader)
        return;
    bool is_first = !browser->calls.query;
    if (is_first)
        call_list_init(&browser->calls, browser->query);
    for (uint32_t task = 0; task < browser->query->recording->tasks.count; task++) {
        if (!query_has_task(browser->query, task))
            continue;
        if (is_first && !pane->rows.count)
            pane_set_fold(pane, call_key(task, ROW_TASK), true);
        list_task(pane, &browser->calls, task);
    }
}

// ---- Any pane ----

static void update(struct browser *browser, enum pane_kind kind, uint64_t key)
{
    struct pane *pane = &browser->panes[kind];
    pane->rows.count = 0;
    if (kind == PANE_REPLAY) {
        list_calls(browser, pane);
    } else if (kind == PANE_FUNCTIONS) {
        list_functions(browser, pane);
    } else {
        if (!pane->is_current)
            renew_tree(browser, kind);
        list_branches(pane);
    }
    pane->is_current = true;
    pane->cursor = MIN(pane->cursor, MAX(pane->rows.count, 1) - 1);
    // The row for later calls moves down as they are listed, and must not take the cursor with it.
    vector_each (row, &pane->rows)
        if (row->key == key && row->kind != ROW_LATER) {
            pane->cursor = (size_t)(row - pane->rows.items);
            break;
        }
}

void pane_update(struct browser *browser, enum pane_kind kind)
{
    const struct pane *pane = &browser->panes[kind];
    update(browser, kind, pane->cursor ? pane_row(pane)->key : UINT64_MAX);
}

void pane_update_to(struct browser *browser, uint64_t key)
{
    update(browser, browser->shown, key);
}

const char *row_text(struct browser *browser, const struct row *row)
{
    if (row->kind == ROW_EARLIER || row->kind == ROW_LATER)
        return row->kind == ROW_EARLIER ? "(earlier calls: Enter lists them)" : "(reading...)";
    return catalog_name(&browser->query->recording->catalog, row->function);
}
