// A Boost.Context fiber that moves to another thread, and is unwound while suspended.
#include "scenario.h"

#include <boost/context/fiber.hpp>
#include <thread>

namespace own
{

using boost::context::fiber;

LEAF(step)

KEPT void yield(fiber &caller)
{
    caller = std::move(caller).resume();
    STAY();
}

KEPT fiber body(fiber &&caller)
{
    for (;;) {
        step();
        yield(caller);
    }
}

KEPT void drive(fiber *other)
{
    *other = std::move(*other).resume();
    STAY();
}

} // namespace own

int main()
{
    own::fiber other{own::body};
    own::drive(&other);
    std::thread(own::drive, &other).join();
    own::drive(&other);
    puts("done");
}
