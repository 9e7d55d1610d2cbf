#include "model/sample_choice.h"

#include "base/text.h"

#include <regex.h>

struct choice_test {
    enum choice_subject subject;
    bool excludes;
    uint64_t least, most;
    regex_t *regex; // for a name
};

enum { VERDICT_UNKNOWN, VERDICT_KEEP, VERDICT_DROP };

static const char *const option_names[CHOICE_COUNT][2] = {
    {"--pids", "--exclude-pid"},
    {"--tids", "--exclude-tid"},
    {"--cpu", "--cpu"},
    {"--include-process-name", "--exclude-process-name"},
    {"--include-thread-name", "--exclude-thread-name"},
};

static struct error *add_numbers(struct sample_choice *choice, struct choice_test test, const char *text)
{
    const char *option = option_names[test.subject][test.excludes];
    SCOPED(words) struct words items = words_split(text, ",");
    if (!items.list.count)
        return error_new("%s: the list is empty", option);
    vector_each (item, &items.list) {
        const char *dash = strchr(*item, '-');
        SCOPED(memory) char *first = memory_require(strndup(*item, strcspn(*item, "-")));
        TRY(text_to_number(option, first, 0, INT32_MAX, &test.least));
        TRY(text_to_number(option, dash ? dash + 1 : first, test.least, INT32_MAX, &test.most));
        vector_push(&choice->tests, test);
    }
    return NULL;
}

static struct error *add_test(struct sample_choice *choice, struct choice_test test, const char *text)
{
    if (test.subject < CHOICE_PROCESS_NAME)
        return add_numbers(choice, test, text);
    SCOPED(memory) regex_t *regex = NEW(regex_t);
    if (regcomp(regex, text, REG_EXTENDED | REG_NOSUB) != 0)
        return error_new("%s: '%s' is not a regular expression", option_names[test.subject][test.excludes], text);
    vector_push(&choice->tests, test)->regex = MOVE(regex);
    return NULL;
}

struct error *sample_choice_init(struct sample_choice *choice, const struct sample_choice_options *options)
{
    *choice = (struct sample_choice){0};
    for (enum choice_subject subject = 0; subject < CHOICE_COUNT; subject++) {
        vector_each (text, &options->included[subject])
            TRY(add_test(choice, (struct choice_test){.subject = subject}, *text));
        vector_each (text, &options->excluded[subject])
            TRY(add_test(choice, (struct choice_test){.subject = subject, .excludes = true}, *text));
    }
    return NULL;
}

void sample_choice_fini(struct sample_choice *choice)
{
    vector_each (test, &choice->tests) {
        if (test->regex)
            regfree(test->regex);
        free(test->regex);
    }
    vector_fini(&choice->tests);
    vector_fini(&choice->verdicts);
}

// Of the tests that include by one subject, one must match.
static bool passes(const struct sample_choice *choice, enum choice_subject subject, int64_t number, const char *name)
{
    bool is_needed = false, is_included = false;
    vector_each (test, &choice->tests) {
        if (test->subject != subject)
            continue;
        bool matches = name ? regexec(test->regex, name, 0, NULL, 0) == 0
                            : (uint64_t)number >= test->least && (uint64_t)number <= test->most;
        if (matches && test->excludes)
            return false;
        is_needed |= !test->excludes;
        is_included |= matches;
    }
    return is_included || !is_needed;
}

bool sample_choice_keeps(struct sample_choice *choice, const struct samples *samples, const struct sample *sample)
{
    vector_extend(&choice->verdicts, samples->threads.count);
    uint8_t *verdict = &choice->verdicts.items[sample->thread];
    if (*verdict == VERDICT_UNKNOWN) {
        const struct sample_thread *thread = &samples->threads.items[sample->thread];
        bool keeps = passes(choice, CHOICE_PID, thread->pid, NULL) && passes(choice, CHOICE_TID, thread->tid, NULL) &&
                     passes(choice, CHOICE_PROCESS_NAME, 0, thread->process_name) &&
                     passes(choice, CHOICE_THREAD_NAME, 0, thread->name);
        *verdict = keeps ? VERDICT_KEEP : VERDICT_DROP;
    }
    return *verdict == VERDICT_KEEP && passes(choice, CHOICE_CPU, sample->cpu, NULL);
}
