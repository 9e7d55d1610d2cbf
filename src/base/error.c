#include "base/error.h"

struct error {
    char *text;
};

struct error *error_from_text(char *owned_text)
{
    struct error *error = NEW(struct error);
    error->text = owned_text;
    return error;
}

const char *error_text(const struct error *error)
{
    return error->text;
}

void error_destroy(struct error *error)
{
    if (error)
        free(error->text);
    free(error);
}

static void say_nothing(const char *text)
{
    (void)text;
}

const struct notices unheard_notices = {say_nothing};
