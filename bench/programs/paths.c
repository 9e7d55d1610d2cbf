// Makes calls along more than a million distinct paths: each of 32 functions calls them all, four levels deep.
#define EIGHT(each, prefix)                                                                                         \
    each(prefix##0) each(prefix##1) each(prefix##2) each(prefix##3) each(prefix##4) each(prefix##5) each(prefix##6) \
        each(prefix##7)
#define ALL(each) EIGHT(each, parse_) EIGHT(each, check_) EIGHT(each, lower_) EIGHT(each, emit_)

#define DECLARE(name) static void name(int levels);
#define LIST(name) name,
#define DEFINE(name)                           \
    static void name(int levels)               \
    {                                          \
        for (int i = 0; levels && i < 32; i++) \
            steps[i](levels - 1);              \
    }

ALL(DECLARE)
static void (*const volatile steps[])(int) = {ALL(LIST)};
ALL(DEFINE)

int main(void)
{
    steps[0](4);
    return 0;
}
