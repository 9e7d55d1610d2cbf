// Makes as many calls as it is told, in rounds of a hundred.
#include "scenario.h"

KEPT void step(int number)
{
    (void)number;
    STAY();
}

KEPT void round_of_steps(int first)
{
    for (int i = 0; i < 100; i++)
        step(first + i);
    STAY();
}

KEPT void finish(void)
{
    STAY();
}

int main(int count, char **arguments)
{
    for (int done = 0, wanted = (int)strtol(arguments[count - 1], NULL, 10); done < wanted; done += 100)
        round_of_steps(done);
    finish();
    return 0;
}
