// Things to step through and to print, chosen by the argument. The tests find lines by their comments.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "shapes.hpp"

namespace {

volatile int sink = 0;
std::jmp_buf way_out;

[[gnu::always_inline]] inline int squared(int side) {
    sink = side;  // inlined
    return side * side;
}

[[gnu::noinline]] int depth_of(int level) {
    if (level == 0) return 0;
    const int below = depth_of(level - 1);  // recurse
    sink = below;                           // returned
    return below + 1;
}

[[gnu::noinline]] void give_up(bool throws) {
    throws ? throw std::runtime_error("no") : std::longjmp(way_out, 1);  // leave
}

void walk() {
    const std::unique_ptr<Shape> shape(make_shape(3));
    const int area = squared(shape->corners + shapes_made);  // square
    sink = doubled(area) + static_cast<int>(doubled(1.5));   // use
    sink = depth_of(3);
    try {
        give_up(true);
    } catch (const std::exception&) {  // catch
        sink = 1;                      // caught
    }
    if (setjmp(way_out) == 0) give_up(false);
    sink = 2;  // jumped
}

[[gnu::noinline]] void visit(int worker, int turn) {
    sink = worker + turn;  // visit
}

void share(int turns) {
    std::vector<std::jthread> workers;
    for (int worker = 0; worker < 4; ++worker) {
        workers.emplace_back([=] {
            for (int turn = 0; turn < turns; ++turn) visit(worker, turn);
        });
    }
}

void count(int turns) {
    for (int turn = 0; turn < turns; ++turn) {
        visit(0, turn);
    }
}

[[gnu::noinline]] void scatter(int* cells, int i) {
    cells[i] = 1;  // scatter
}

/// Runs until there is a file called finish.
void hold() {
    std::vector<double> field(1 << 20, 1.0);
    field[900'000] = std::numeric_limits<double>::quiet_NaN();
    [[maybe_unused]] const std::string title = "a\x1b[2J\"b\n" + std::string(5000, 'x');
    const Shape* nowhere = nullptr;
    const auto* wild = reinterpret_cast<const int*>(0x7000'0000'0000);
    std::puts("ready");
    std::fflush(stdout);
    for (long round = 0, twin = 0; access("finish", F_OK) != 0; twin = ++round)
        sink = static_cast<int>(round - twin) + (nowhere == nullptr && wild != nullptr);
}

}  // namespace

int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape)
    const std::string_view what = argv[1];
    std::array<int, 4> cells{};
    if (what == "walk") walk();
    if (what == "share") share(300);
    if (what == "scatter") scatter(cells.data(), 1 << 30);
    if (what == "hold") hold();
    if (what == "load")
        sink = reinterpret_cast<int (*)(int)>(dlsym(dlopen(argv[2], RTLD_NOW), "plugin_entry"))(41);
    if (what == "count") count(std::stoi(argv[2]));
    std::puts("finished");  // end
}
