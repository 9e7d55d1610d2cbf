// Templates, virtual calls and exceptions, for a profile. The argument is the number of rounds.
#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace shapes
{
struct Shape {
    virtual ~Shape() = default;
    virtual long area() const = 0;
};

template <int Sides> struct Polygon : Shape {
    long size;
    explicit Polygon(long value) : size(value)
    {
    }
    long area() const override
    {
        if (size % 997 == 0)
            throw std::domain_error("too large");
        return size * size * Sides;
    }
};
} // namespace shapes

int main(int, char **arguments)
{
    long total = 0, caught = 0;
    for (long round = std::stol(arguments[1]); round > 0; round--) {
        std::vector<std::unique_ptr<shapes::Shape>> list;
        for (long i = 1; i < 30; i++)
            if (i % 3)
                list.push_back(std::make_unique<shapes::Polygon<3>>(round * i + 1));
            else
                list.push_back(std::make_unique<shapes::Polygon<4>>(round + i));
        std::map<std::string, long> areas;
        try {
            std::sort(list.begin(), list.end(), [](auto &one, auto &other) { return one->area() < other->area(); });
            for (auto &shape : list)
                areas[std::to_string(shape->area() % 50)]++;
        } catch (const std::domain_error &) {
            caught++;
        }
        total += static_cast<long>(areas.size());
    }
    std::printf("%ld %ld\n", total, caught);
}
