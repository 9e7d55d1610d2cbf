// Makes random arithmetic expressions, then prints, parses and evaluates them: virtual calls, strings and containers.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <random>
#include <string>

using variables = std::map<std::string, long>;

struct node {
    virtual ~node() = default;
    virtual long value(const variables &known) const = 0;
};

struct variable : node {
    std::string name;
    long value(const variables &known) const override
    {
        return known.at(name);
    }
};

struct operation : node {
    char sign = '+';
    std::unique_ptr<node> left, right;
    long value(const variables &known) const override
    {
        long a = left->value(known), b = right->value(known);
        return (sign == '+' ? a + b : a * b) % 1000003;
    }
};

std::string invent(std::mt19937 &chance, int depth)
{
    if (!depth || chance() % 8 == 0)
        return "name" + std::to_string(chance() % 50);
    std::string left = invent(chance, depth - 1), sign = chance() % 2 ? "+" : "*";
    return "(" + left + sign + invent(chance, depth - 1) + ")";
}

std::unique_ptr<node> parse(const std::string &text, size_t &at)
{
    if (text[at] != '(') {
        auto leaf = std::make_unique<variable>();
        leaf->name = text.substr(at, text.find_first_of("+*)", at) - at);
        at += leaf->name.size();
        return leaf;
    }
    auto inner = std::make_unique<operation>();
    inner->left = parse(text, ++at);
    inner->sign = text[at];
    inner->right = parse(text, ++at);
    at++;
    return inner;
}

int main(int argc, char **argv)
{
    std::mt19937 chance(1);
    variables known;
    for (int i = 0; i < 50; i++)
        known["name" + std::to_string(i)] = i;
    long total = 0;
    for (int rounds = argc > 1 ? atoi(argv[1]) : 1; rounds; rounds--) {
        size_t at = 0;
        total += parse(invent(chance, 7), at)->value(known);
    }
    printf("%ld\n", total);
}
