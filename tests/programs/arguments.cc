// C++ ways of passing values.
#include "scenario.h"

#include <string>

namespace own
{

struct counted {
    int value;
    KEPT ~counted()
    {
        STAY();
    }
};

struct widget {
    int size;
    KEPT int grow(int more)
    {
        return size += more;
    }
};

KEPT std::string greet(const std::string &name, std::string mark, int times)
{
    return "hello " + name + (times ? mark : "");
}

KEPT counted copy(counted from, int more)
{
    return {from.value + more};
}

template <typename T> KEPT T twice(T value)
{
    return value + value;
}

} // namespace own

int main()
{
    own::greet("world", "!", 1);
    own::copy({1}, 2);
    own::widget{3}.grow(4);
    return own::twice(21) - 42;
}
