// Parses, filters and prints records for so many rounds, through many layers of templates.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>
#include <regex>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

using cell = std::variant<long, double, std::string, std::vector<long>>;
using sheet = std::map<std::tuple<std::string, int>, std::vector<cell>>;

template <class... visitors> struct any_of : visitors... {
    using visitors::operator()...;
};

// Each level wraps the type of the one before.
template <int depth, class step> static long layered(step inner, long value)
{
    if constexpr (depth == 0)
        return inner(value);
    else
        return layered<depth - 1>([inner](long own) { return inner(own + depth) % 1009; }, value);
}

static sheet fill(long round)
{
    static const std::regex word("([a-z]+)-(\\d+)");
    sheet cells;
    for (int i = 0; i < 12; i++) {
        std::string key = std::string(1 + i % 3, char('a' + (i + round) % 7)) + "-" + std::to_string(i * round);
        std::smatch parts;
        if (std::regex_match(key, parts, word))
            cells[{parts[1].str(), i % 4}] = {round, i * 0.5, parts[2].str(), std::vector<long>(i, round)};
    }
    return cells;
}

static long weigh(const sheet &cells)
{
    nlohmann::json document;
    any_of size{[](const std::string &text) { return long(text.size()); },
                [](const std::vector<long> &list) { return long(list.size()); },
                [](auto number) { return layered<12>(std::negate<long>(), long(number)); }};
    for (const auto &[key, row] : cells) {
        auto sizes = row | std::views::transform([&](const cell &one) { return std::visit(size, one); }) |
                     std::views::filter([](long one) { return one % 3 != 0; }) | std::views::take(3);
        for (long one : sizes)
            document[std::get<0>(key)].push_back(one);
    }
    return long(nlohmann::json::parse(document.dump()).flatten().size());
}

int main(int count, char **arguments)
{
    long sum = 0;
    for (long round = count > 1 ? std::atol(arguments[1]) : 1; round > 0; round--)
        sum += weigh(fill(round));
    std::printf("%ld\n", sum);
}
