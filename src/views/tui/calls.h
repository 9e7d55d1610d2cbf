// The single calls of a trace as a tree, of which only the parts that are asked for are ever read.
#pragma once

#include "model/call_pages.h"

// The first calls stand for the recording's tasks, by their index. They are nobody's callees, so zero can mean none.
typedef uint32_t call_id;

struct position {
    uint32_t page, offset;
};

struct listed_call {
    uint64_t start, duration;
    const char *text; // its name, arguments and result
    function_id function;
    uint32_t task;
    uint32_t level;               // how many calls are open within it: zero for a task
    struct position inside, next; // of its first callee, and of the first that is not listed yet
    call_id first_child, last_child, next_sibling;
    bool has_children, is_listed; // the second: all of them are
    bool has_skipped;             // its earlier callees are not listed
};

// Set it up with call_list_init().
struct call_list {
    struct query *query;
    VECTOR(struct listed_call) calls;
    struct call_pages **pages; // by task; NULL until it is looked at
    struct string_pool pool;
};

void call_list_init(struct call_list *list, struct query *query);
void call_list_fini(struct call_list *list);

// Does a few milliseconds of work toward listing more of a call's callees.
MUST_CHECK struct error *call_list_advance(struct call_list *list, call_id parent);
// Forgets the callees, so that they are listed from the first again.
void call_list_restart(struct call_list *list, call_id parent);
// Lists a call's callees anew, from the one that runs at `time` or comes next. That one is `out`; zero if there is
// none.
MUST_CHECK struct error *call_list_seek(struct call_list *list, call_id parent, uint64_t time, call_id *out);
