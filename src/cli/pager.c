#include "cli/pager.h"

#include "base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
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
        signal(SIGINT, SIG_IGN); // Ctrl-C belongs to the pager now
    } else {
        close(ends[1]);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
}

struct error *pager_create(const char *color, bool no_pager, struct pager **out)
{
    SCOPED(pager) struct pager *pager = NEW(struct pager);
    pager->out.name = "standard output";
    pager->out.descriptor = STDOUT_FILENO;
    TRY(pager_parse_color(color, &pager->out.color));
    if (!no_pager && isatty(STDOUT_FILENO))
        start_pager(pager);
    signal(SIGPIPE, SIG_IGN);
    *out = MOVE(pager);
    return NULL;
}

struct error *pager_create_file(const char *color, const char *path, mode_t mode, struct pager **out)
{
    SCOPED(pager) struct pager *pager = NEW(struct pager);
    TRY(pager_parse_color(color && strcasecmp(color, "auto") != 0 ? color : "no", &pager->out.color));
    TRY(replacement_create(path, mode, &pager->file));
    pager->out.name = path;
    pager->out.descriptor = pager->file->descriptor;
    signal(SIGXFSZ, SIG_IGN);
    *out = MOVE(pager);
    return NULL;
}

struct error *pager_finish(struct pager *pager)
{
    if (pager->file) {
        TRY(output_flush(&pager->out));
        return replacement_commit(pager->file);
    }
    output_drain(&pager->out);
    if (pager->process) {
        close(pager->out.descriptor);
        TEMP_FAILURE_RETRY(waitpid(pager->process, NULL, 0));
        pager->process = 0;
    }
    return pager->out.failure == EPIPE ? NULL : output_flush(&pager->out);
}

void pager_destroy(struct pager *pager)
{
    if (pager && pager->file)
        replacement_destroy(pager->file);
    else if (pager)
        error_destroy(pager_finish(pager));
    free(pager);
}
