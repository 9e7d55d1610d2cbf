#include "cli/pager.h"

#include "base/text.h"
#include "cli/minder.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

struct error *pager_parse_color(const char *color, bool *out)
{
    enum { AUTO, YES, NO };
    static const struct {
        const char *name;
        int meaning;
    } words[] = {{"auto", AUTO}, {"yes", YES}, {"no", NO}, {"on", YES}, {"off", NO}, {"always", YES}, {"never", NO}};
    size_t row = color ? YES : AUTO;
    if (color && *color)
        TRY(text_choose("--color", color, words, &row));
    const char *terminal = getenv("TERM"), *refusal = getenv("NO_COLOR");
    bool suits = isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0) && !(refusal && *refusal);
    *out = words[row].meaning == AUTO ? suits : words[row].meaning == YES;
    return NULL;
}

static void start_pager(struct pager *pager)
{
    char script[] = "export LESS=${LESS-FRX}; eval \"exec ${PAGER:-$(command -v less || echo cat)}\"";
    char shell[] = "sh", flag[] = "-c";
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    if (posix_spawn(&pager->process, "/bin/sh", &actions, NULL, (char *[]){shell, flag, script, NULL}, environ) == 0) {
        pager->out.descriptor = ends[1];
        minder_watch_instead(ends[1]);
        signal(SIGINT, SIG_IGN); // Ctrl-C belongs to the pager now
    } else {
        close(ends[1]);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
}

// The pager starts only now, so that until here progress shows and Ctrl-C stops the work.
static void begin_output(struct output *out)
{
    struct pager *pager = (struct pager *)out;
    struct stat status;
    // A pipe may lead to the terminal too.
    if (isatty(out->descriptor) || (fstat(out->descriptor, &status) == 0 && S_ISFIFO(status.st_mode)))
        minder_hide_progress();
    if (pager->pages)
        start_pager(pager);
}

struct error *pager_create(const char *color, bool no_pager, struct pager **out)
{
    SCOPED(pager) struct pager *pager = NEW(struct pager);
    pager->out.name = "standard output";
    pager->out.descriptor = STDOUT_FILENO;
    TRY(pager_parse_color(color, &pager->out.color));
    pager->pages = !no_pager && isatty(STDOUT_FILENO);
    pager->out.begin = begin_output;
    signal(SIGPIPE, SIG_IGN);
    *out = MOVE(pager);
    return NULL;
}

// The file that is being written, for a signal's handler to remove.
static const char *volatile draft;

static void remove_draft(int number)
{
    if (draft)
        unlink(draft);
    raise(number);
}

static void guard_draft(const char *path)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    draft = path;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction earlier;
        if (sigaction(numbers[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = remove_draft, .sa_flags = SA_RESETHAND}, NULL);
    }
}

struct error *pager_create_file(const char *color, const char *path, mode_t mode, struct pager **out)
{
    SCOPED(pager) struct pager *pager = NEW(struct pager);
    TRY(pager_parse_color(color && strcasecmp(color, "auto") != 0 ? color : "no", &pager->out.color));
    TRY(replacement_create(path, mode, &pager->file));
    pager->out.name = path;
    pager->out.descriptor = pager->file->descriptor;
    pager->out.begin = begin_output;
    guard_draft(pager->file->draft);
    signal(SIGXFSZ, SIG_IGN);
    *out = MOVE(pager);
    return NULL;
}

struct error *pager_finish(struct pager *pager)
{
    if (pager->file) {
        TRY(output_flush(&pager->out));
        draft = NULL;
        return replacement_commit(pager->file);
    }
    output_drain(&pager->out);
    minder_watch(-1);
    if (pager->process) {
        close(pager->out.descriptor);
        TEMP_FAILURE_RETRY(waitpid(pager->process, NULL, 0));
        pager->process = 0;
    }
    return pager->out.failure == EPIPE ? NULL : output_flush(&pager->out);
}

void pager_destroy(struct pager *pager)
{
    if (pager && pager->file) {
        draft = NULL;
        replacement_destroy(pager->file);
    } else if (pager) {
        error_destroy(pager_finish(pager));
    }
    free(pager);
}
