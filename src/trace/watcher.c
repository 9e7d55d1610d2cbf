#include "trace/recorder.h"

#include <fcntl.h>

struct error *recorder_run_unwritten(struct recorder *recorder, int *status)
{
    SCOPED(descriptor) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return nowhere < 0 ? error_system("/dev/null") : recorder_run(recorder, nowhere, status);
}
