// Serves made-up requests for the given number of seconds. Now and then one misses the cache and waits for the disk.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static unsigned parse_request(unsigned number)
{
    for (int i = 0; i < 2000; i++)
        number = number % 2 ? 3 * number + 1 : number / 2 + i;
    return number;
}

static void read_from_disk(void)
{
    usleep(30000);
}

static unsigned look_up(unsigned number, unsigned key)
{
    if (number % 10000 == 777)
        read_from_disk();
    return key % 7;
}

static unsigned handle_request(unsigned number)
{
    return look_up(number, parse_request(number));
}

int main(int argc, char **argv)
{
    unsigned number = 0, total = 0;
    for (time_t end = time(NULL) + (argc > 1 ? atoi(argv[1]) : 0); number < 20000 || time(NULL) < end; number++)
        total += handle_request(number);
    printf("%u requests, checksum %u\n", number, total);
    return 0;
}
