#include "base/text.h"
#include "views/tui/browser.h"

#include <curses.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { ESCAPE = 27, DELETE = 127, TYPED_LIMIT = 1024, HOT_LEVELS = 10000, SEEK_LEVELS = 64 };

static const char search_prompt[] = "/", time_prompt[] = "Go to time: ";

// ---- Panes ----

static void show(struct browser *browser, enum pane_kind kind)
{
    if (kind == PANE_REPLAY && !browser_has_replay(browser)) {
        browser_say(browser, "A replay needs each call, which only a trace has.");
        return;
    }
    browser->earlier = kind == browser->shown ? browser->earlier : browser->shown;
    browser->shown = kind;
    if (!browser_pane(browser)->is_current)
        pane_update(browser, kind);
}

// A replay names single functions, of which the tree keeps one for each name.
static function_id function_in_tree(struct browser *browser, function_id function)
{
    struct catalog *catalog = outline_catalog(&browser->outline);
    if (browser->shown == PANE_REPLAY && !browser->panes[PANE_FUNCTIONS].is_current)
        pane_update(browser, PANE_FUNCTIONS);
    for (size_t i = 1; browser->shown == PANE_REPLAY && i < browser->graph.vertices.count; i++)
        if (strcmp(catalog_name(catalog, browser->graph.vertices.items[i].function), catalog_name(catalog, function)) ==
            0)
            return browser->graph.vertices.items[i].function;
    return function;
}

static void show_callers(struct browser *browser)
{
    const struct row *row = pane_row(browser_pane(browser));
    struct pane *callers = &browser->panes[PANE_CALLERS];
    if (!row || row->kind != ROW_FUNCTION)
        return;
    browser->called = function_in_tree(browser, row->function);
    browser->has_called = true;
    callers->is_current = false;
    callers->cursor = 0;
    pane_set_fold(callers, row_key(0, browser->called), true);
    show(browser, PANE_CALLERS);
}

static void show_next(struct browser *browser)
{
    enum pane_kind kind = browser->shown + 1;
    kind += kind == PANE_CALLERS && !browser->has_called;
    show(browser, kind == PANE_COUNT || (kind == PANE_REPLAY && !browser_has_replay(browser)) ? PANE_TOP_DOWN : kind);
}

// ---- Folding ----

static void move_by(struct pane *pane, ptrdiff_t step)
{
    ptrdiff_t last = (ptrdiff_t)MAX(pane->rows.count, 1) - 1;
    pane->cursor = (size_t)MAX(0, MIN((ptrdiff_t)pane->cursor + step, last));
}

static void fold(struct browser *browser, const struct row *row, bool opens)
{
    if (row->kind == ROW_EARLIER)
        call_list_restart(&browser->calls, row->id);
    else
        pane_set_fold(browser_pane(browser), row->key, opens);
    pane_update(browser, browser->shown);
}

static void go_outward(struct pane *pane)
{
    for (uint32_t depth = pane_row(pane)->depth; depth && pane_row(pane)->depth >= depth;)
        pane->cursor--;
}

static void fold_all(struct browser *browser)
{
    struct pane *pane = browser_pane(browser);
    while (pane_row(pane)->depth)
        go_outward(pane);
    map_fini(&pane->folds);
    pane_update(browser, browser->shown);
}

static void jump_to_hottest(struct browser *browser)
{
    bool has_paths = browser->shown != PANE_FUNCTIONS && browser->shown != PANE_REPLAY;
    if (!has_paths) {
        show(browser, PANE_TOP_DOWN);
        browser_pane(browser)->cursor = 0;
    }
    struct pane *pane = browser_pane(browser);
    if (pane_row(pane))
        pane_update_to(browser, pane_open_hottest(pane, pane_row(pane), HOT_LEVELS));
}

// ---- Searching ----

static bool comes_before(const struct call_tree *tree, node_id a, node_id b)
{
    uint64_t of_a = call_tree_total(tree, a).time, of_b = call_tree_total(tree, b).time;
    return of_a != of_b ? of_a > of_b : a < b;
}

// Of the matching nodes, heaviest first, the one after `from` in that direction; or the first, if there is none.
static node_id next_match(struct browser *browser, node_id from, bool goes_back)
{
    enum { UNKNOWN, MISSES, MATCHES };
    const struct call_tree *tree = &browser->tree;
    struct catalog *catalog = outline_catalog(&browser->outline);
    SCOPED(memory) uint8_t *verdicts = NEW_ARRAY(uint8_t, catalog->functions.count);
    node_id first = TRIE_ROOT, next = TRIE_ROOT;
    for (node_id node = 1; node < tree->trie.nodes.count; node++) {
        function_id function = trie_node(&tree->trie, node)->key;
        if (verdicts[function] == UNKNOWN)
            verdicts[function] = strcasestr(catalog_name(catalog, function), browser->sought) ? MATCHES : MISSES;
        if (verdicts[function] == MISSES)
            continue;
        if (!first || comes_before(tree, node, first) != goes_back)
            first = node;
        if (from && node != from && comes_before(tree, from, node) != goes_back &&
            (!next || comes_before(tree, node, next) != goes_back))
            next = node;
    }
    return next ? next : first;
}

// The whole tree is searched, also what is folded away.
static bool search_tree(struct browser *browser, bool is_new, bool goes_back)
{
    struct pane *pane = browser_pane(browser);
    bool is_on_match = !is_new && strcasestr(row_text(browser, pane_row(pane)), browser->sought);
    node_id from = is_on_match ? pane->explorer.branches.items[pane_row(pane)->id].node : TRIE_ROOT;
    SCOPED(vector) node_vector path = {0};
    trie_path(&browser->tree.trie, next_match(browser, from, goes_back), &path);
    uint64_t key = 0;
    vector_each (node, &path) {
        pane_set_fold(pane, key, true);
        key = row_key(key, trie_node(&browser->tree.trie, *node)->key);
    }
    pane_update_to(browser, key);
    return path.count;
}

static bool search_rows(struct browser *browser, bool is_new, bool goes_back)
{
    struct pane *pane = browser_pane(browser);
    size_t count = pane->rows.count;
    for (size_t step = !is_new; step <= count; step++) {
        size_t index = (pane->cursor + (goes_back ? count - step : step)) % count;
        const struct row *row = &pane->rows.items[index];
        if (row->kind == ROW_FUNCTION && strcasestr(row_text(browser, row), browser->sought)) {
            pane->cursor = index;
            return true;
        }
    }
    return false;
}

static void search(struct browser *browser, bool is_new, bool goes_back)
{
    bool is_tree = browser->shown == PANE_TOP_DOWN;
    if (!browser->sought || !pane_row(browser_pane(browser)))
        return;
    // What has been read since the last drawing may hold the match.
    if (browser->loader && is_tree) {
        browser_pane(browser)->is_current = false;
        pane_update(browser, PANE_TOP_DOWN);
    }
    if (!(is_tree ? search_tree : search_rows)(browser, is_new, goes_back))
        browser_say(browser, "No %s has '%s' in its name.", is_tree ? "function" : "row", browser->sought);
}

static struct error *go_to_time(struct browser *browser, const char *text)
{
    struct pane *pane = browser_pane(browser);
    uint64_t time = 0;
    SCOPED(error) struct error *error = text_to_nanoseconds("Time", text, 1, &time);
    if (error) {
        browser_say(browser, "%s", error_text(error));
        return NULL;
    }
    uint64_t origin = recording_origin(browser->query->recording);
    time = MIN(time, UINT64_MAX - origin) + origin;
    const struct call_list *list = &browser->calls;
    call_id at = list->calls.items[pane_row(pane)->id].task, next = 0;
    for (size_t level = 0; level < SEEK_LEVELS; level++) {
        pane_set_fold(pane, call_key(at, ROW_FUNCTION), true);
        TRY(call_list_seek(&browser->calls, at, time, &next));
        at = next ? next : at;
        if (!next || list->calls.items[at].start > time || !list->calls.items[at].has_children)
            break;
    }
    pane_update_to(browser, call_key(at, ROW_FUNCTION));
    return NULL;
}

static struct error *end_typing(struct browser *browser)
{
    const char *prompt = MOVE(browser->prompt);
    vector_push(&browser->typed, '\0');
    if (prompt == time_prompt)
        return go_to_time(browser, browser->typed.items);
    free(browser->sought);
    browser->sought = *browser->typed.items ? memory_require(strdup(browser->typed.items)) : NULL;
    search(browser, true, false);
    return NULL;
}

static bool is_enter(int key)
{
    return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
    return key == KEY_BACKSPACE || key == DELETE || key == '\b';
}

static struct error *type(struct browser *browser, int key)
{
    if (is_enter(key))
        return end_typing(browser);
    if (key == ESCAPE)
        browser->prompt = NULL;
    else if (is_backspace(key))
        while (browser->typed.count && (browser->typed.items[--browser->typed.count] & 0xc0) == 0x80)
            continue;
    else if (key >= ' ' && key <= UINT8_MAX && browser->typed.count < TYPED_LIMIT)
        vector_push(&browser->typed, (char)key);
    return NULL;
}

static void begin_typing(struct browser *browser, const char *prompt)
{
    browser->prompt = prompt;
    browser->typed.count = 0;
}

// ---- The editor ----

// The file's name comes from the recording, so it reaches the editor only as an argument that cannot be an option.
static bool run_editor(const char *file, uint32_t line)
{
    char shell[] = "sh", flag[] = "-c", script[] = "eval \"exec ${VISUAL:-${EDITOR:-vi}}\" '\"$@\" </dev/tty'";
    SCOPED(memory) char *place = memory_format("+%u", MAX(line, 1));
    SCOPED(memory) char *path = memory_format("%s%s", *file == '/' ? "" : "./", file);
    pid_t editor = 0;
    int status = -1;
    endwin();
    if (posix_spawn(&editor, "/bin/sh", NULL, NULL, (char *[]){shell, flag, script, shell, place, path, NULL},
                    environ) == 0) {
        struct sigaction earlier;
        sigaction(SIGINT, &(struct sigaction){.sa_handler = SIG_IGN}, &earlier);
        TEMP_FAILURE_RETRY(waitpid(editor, &status, 0));
        sigaction(SIGINT, &earlier, NULL);
    }
    return status == 0;
}

static void edit(struct browser *browser, const struct row *row)
{
    struct catalog *catalog = outline_catalog(&browser->outline);
    if (row->kind != ROW_FUNCTION)
        return;
    if (!*catalog_function(catalog, row->function)->file)
        catalog_find_sources(catalog, &unheard_notices);
    const struct function *function = catalog_function(catalog, row->function);
    SCOPED(memory) char *name = text_printable(function->file);
    struct stat status;
    if (!*name)
        browser_say(browser, "No source line is known: that needs the recorded program, built with -g.");
    else if (stat(function->file, &status) != 0 || !S_ISREG(status.st_mode))
        browser_say(browser, "%s is not here.", name);
    else if (!run_editor(function->file, function->line))
        browser_say(browser, "The editor failed; $VISUAL or $EDITOR names it.");
}

// ---- Keys ----

static void press_on_row(struct browser *browser, const struct row *row, int key)
{
    struct pane *pane = browser_pane(browser);
    bool toggles = is_enter(key) || key == ' ', goes_in = key == KEY_RIGHT || key == 'l';
    bool goes_out = key == KEY_LEFT || key == 'h';
    if (key == 'c' || (toggles && browser->shown == PANE_FUNCTIONS))
        show_callers(browser);
    else if (toggles || (goes_in && !row->is_open) || (goes_out && row->is_open))
        fold(browser, row, !row->is_open);
    else if (goes_in)
        move_by(pane, 1);
    else if (goes_out)
        go_outward(pane);
    else if (key == 'z')
        fold_all(browser);
    else if (key == 'e')
        edit(browser, row);
    else if (key == '@' && browser->shown == PANE_REPLAY && !(browser->query->rules->actions & ACTION_WEIGHT))
        begin_typing(browser, time_prompt);
}

// Zero if the key is not one that moves the cursor.
static ptrdiff_t step_of(const struct browser *browser, int key)
{
    const struct {
        int key, letter;
        ptrdiff_t step;
    } moves[] = {{KEY_DOWN, 'j', 1},
                 {KEY_UP, 'k', -1},
                 {KEY_NPAGE, 'F' - '@', (ptrdiff_t)browser->page_size},
                 {KEY_PPAGE, 'B' - '@', -(ptrdiff_t)browser->page_size},
                 {KEY_END, 'G', PTRDIFF_MAX / 2},
                 {KEY_HOME, 'g', PTRDIFF_MIN / 2}};
    for (size_t i = 0; i < COUNT_OF(moves); i++)
        if (key == moves[i].key || key == moves[i].letter)
            return moves[i].step;
    return 0;
}

static void sort_functions(struct browser *browser)
{
    if (browser->shown == PANE_FUNCTIONS)
        browser->order = (browser->order + 1) % ORDER_LIMIT;
    show(browser, PANE_FUNCTIONS);
    browser_pane(browser)->cursor = 0;
    pane_update(browser, PANE_FUNCTIONS);
}

static void press_command(struct browser *browser, int key)
{
    static const char pane_letters[PANE_COUNT] = {'t', 'b', 'f', 0, 'r'};
    struct pane *pane = browser_pane(browser);
    const char *letter = key > 0 && key < DELETE ? memchr(pane_letters, key, PANE_COUNT) : NULL;
    if (letter)
        show(browser, (enum pane_kind)(letter - pane_letters));
    else if (step_of(browser, key))
        move_by(pane, step_of(browser, key));
    else if (key == '\t')
        show_next(browser);
    else if (is_backspace(key))
        show(browser, browser->earlier);
    else if (key == 'x')
        jump_to_hottest(browser);
    else if (key == 's')
        sort_functions(browser);
    else if (key == '/')
        begin_typing(browser, search_prompt);
    else if (key == 'n' || key == 'N')
        search(browser, false, key == 'N');
    else if (pane_row(pane))
        press_on_row(browser, pane_row(pane), key);
}

struct error *browser_press(struct browser *browser, int key)
{
    if (key == KEY_RESIZE)
        return NULL;
    free(MOVE(browser->message));
    if (browser->prompt)
        return type(browser, key);
    if (browser->shows_help || key == '?')
        browser->shows_help = !browser->shows_help;
    else if (key == 'q')
        browser->is_done = true;
    else
        press_command(browser, key);
    return NULL;
}
