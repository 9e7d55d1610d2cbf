// Counts the words of a text in a binary tree, and prints the commonest.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct word {
    char *text;
    int count;
    struct word *before, *after;
};

static struct word *new_word(const char *text)
{
    struct word *word = calloc(1, sizeof(*word));
    word->text = strdup(text);
    return word;
}

static void count_word(struct word **tree, const char *text)
{
    for (int order; *tree && (order = strcmp(text, (*tree)->text));)
        tree = order < 0 ? &(*tree)->before : &(*tree)->after;
    if (!*tree)
        *tree = new_word(text);
    (*tree)->count++;
}

static struct word *count_words(const char *text)
{
    struct word *tree = NULL;
    char *copy = strdup(text);
    for (char *word = strtok(copy, " "); word; word = strtok(NULL, " "))
        count_word(&tree, word);
    free(copy);
    return tree;
}

static const struct word *commonest(const struct word *tree, const struct word *best)
{
    if (!tree)
        return best;
    best = commonest(tree->before, tree->count > best->count ? tree : best);
    return commonest(tree->after, best);
}

static void free_words(struct word *tree)
{
    if (!tree)
        return;
    free_words(tree->before);
    free_words(tree->after);
    free(tree->text);
    free(tree);
}

int main(void)
{
    struct word *tree = count_words("to be or not to be");
    const struct word *best = commonest(tree, tree);
    printf("'%s' comes %d times\n", best->text, best->count);
    free_words(tree);
    return 0;
}
