// Allocates mostly from inside the C++ library.
#include <iostream>
#include <map>
#include <sstream>
#include <string>

int main()
{
    std::map<std::string, int> counts;
    for (int i = 0; i < 300; i++) {
        std::ostringstream text;
        text << "a key that is too long to be stored in place: " << i % 70;
        counts[text.str()]++;
    }
    std::cout << counts.size() << '\n';
}
