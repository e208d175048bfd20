#include "tests/cluster/generated_program.hpp"

#include <array>
#include <random>

#include <fmt/format.h>

namespace debugger_stop::testing {
namespace {

/// Every value depends on a volatile variable that is 0, so that the optimiser keeps it in registers, and not
/// as a constant.
class Generator {
public:
    explicit Generator(unsigned seed) : random_(seed) {}

    GeneratedProgram program;

protected:
    int between(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }
    std::string new_name() { return fmt::format("v{}", ++names_); }
    void ask(const std::string& expression, const std::string& for_gdb = "") {
        program.questions.push_back({expression, frame_, for_gdb});
    }

    /// Quarters have the same digits in every precision.
    std::string real() { return fmt::format("{:.2f}", between(-400, 400) / 4.0); }

    int frame_ = 0;

private:
    std::mt19937 random_;
    int names_ = 0;
};

class CGenerator : public Generator {
public:
    CGenerator(unsigned seed, bool is_cxx) : Generator(seed), is_cxx_(is_cxx) {
        std::string globals;
        std::string set_globals;
        for (const std::string storage : {"", "", "static ", "static ", "__thread ", "static __thread "}) {
            const Variable global = variable(0, storage.contains("thread") ? Kinds::plain : Kinds::all);
            globals += storage + global.declaration + ";\n";
            set_globals += global.assignments + "keep(&" + global.name + ");\n";
        }
        const std::array functions{function("inner", "noinline", "", 0),
                                   function("middle", "always_inline", "inner", 1),
                                   function("outer", "noinline", "middle", 2)};
        program.source = fmt::format(
            "{}volatile int zero; volatile double sink;\nenum colour {{ red = -2, green, blue = 7 }};\n"
            "__attribute__((noinline)) void keep(const void* p) {{ __asm__ volatile(\"\" :: \"r\"(p) : "
            "\"memory\"); }}\n{}{}{}{}{}int main(void) {{\n{}outer({}); return 0; }}\n",
            is_cxx ? "#include <string>\n#include <vector>\n" : "#include <stdbool.h>\n#include <stdlib.h>\n",
            types_, globals, functions[0], functions[1], functions[2], set_globals, arguments_);
    }

private:
    enum class Kinds { scalar, plain, all };
    struct Scalar {
        std::string type;
        std::string value;
    };
    struct Variable {
        std::string name;
        std::string declaration;
        std::string assignments;
    };

    Scalar scalar() {
        constexpr std::array wholes{"short", "int", "long"};
        switch (between(0, 7)) {
            case 0: return {"float", real() + " + zero"};
            case 1: return {"double", real() + " + zero"};
            case 2: return {"bool", fmt::format("zero == {}", between(0, 1))};
            case 3:
                return {"enum colour",
                        fmt::format("(enum colour)({} + zero)", std::array{-2, -1, 7}[between(0, 2)])};
            case 4: return {"unsigned long", fmt::format("-{}UL + zero", between(1, 999))};
            default: return {wholes[between(0, 2)], fmt::format("{} + zero", between(-30000, 30000))};
        }
    }

    Variable variable(int depth, Kinds kinds, const std::string& owner = "") {
        const std::string name = new_name();
        const std::string path = owner + name;
        const auto [type, value] = scalar();
        const auto simple = [&](const std::string& declaration, const std::string& assignments,
                                const std::string& expression) {
            ask(expression);
            return Variable{name, declaration, assignments};
        };
        switch (kinds == Kinds::scalar ? 0 : between(0, kinds == Kinds::all && is_cxx_ ? 10 : 7)) {
            case 2: {
                const int rows = between(1, 3);
                ask(fmt::format("{}[{}][1]", path, rows - 1));
                return simple(fmt::format("{} {}[{}][2]", type, name, rows),
                              fmt::format("for (int i = 0; i < {0} * 2; i++) {1}[i / 2][i % 2] = i == {0} * "
                                          "2 - 1 ? {2} : ({3})0;\n",
                                          rows, path, value, type),
                              path);
            }
            case 3:
                ask(fmt::format("{}[1:3]", path), fmt::format("{}[1]@2", path));
                return simple(fmt::format("{}* {}", type, name),
                              fmt::format("{0} = ({1}*)calloc(3, sizeof({1})); {0}[2] = {2}; keep({0});\n",
                                          path, type, value),
                              fmt::format("*({} + 2)", path));
            case 4:
                return simple("double _Complex " + name,
                              fmt::format("__real__ {0} = {1} + zero; __imag__ {0} = {2} + zero;\n", path,
                                          real(), real()),
                              path);
            case 5:
                return simple("const char* " + name, fmt::format("{} = \"text of {}\" + zero;\n", path, name),
                              path);
            case 6:
            case 7:
                if (depth < 2) return record(name, path, depth);
                break;
            case 8:
            case 9:
                ask(path + "[2]", path + "._M_impl._M_start[2]");
                ask(path, path + "._M_impl._M_start[0]@3");
                return {name, "std::vector<double> " + name,
                        fmt::format("{} = {{{}, {}, {} + zero}};\n", path, real(), real(), real())};
            case 10:
                ask(path, "*(char**)&" + path);
                return {name, "std::string " + name,
                        fmt::format("{} = std::string({} + zero, 's');\n", path, between(1, 30))};
            default: break;
        }
        return simple(type + " " + name, fmt::format("{} = {};\n", path, value), path);
    }

    Variable record(const std::string& name, const std::string& path, int depth) {
        Variable whole{name, fmt::format("struct {0}_type {0}", name)};
        std::array<std::string, 2> members;  // In C++ the first are a base's.
        for (std::string& some : members) {
            const Variable member = variable(depth + 1, Kinds::plain, path + ".");
            some += member.declaration + "; ";
            whole.assignments += member.assignments;
            for (const std::string sign : {"signed", "unsigned"}) {
                const std::string field = new_name();
                const int bits = between(2, 20);
                some += fmt::format("{} int {} : {}; ", sign, field, bits);
                whole.assignments +=
                    fmt::format("{}.{} = {} + zero;\n", path, field,
                                (sign == "signed" ? -1 : 1) * between(1, (1 << (bits - 1)) - 1));
                ask(path + "." + field);
            }
        }
        types_ +=
            is_cxx_ ? fmt::format("struct {0}_base {{ {1}}};\nstruct {0}_type : {0}_base {{ {2}}};\n", name,
                                  members[0], members[1])
                    : fmt::format("struct {}_type {{ struct {{ {}}}; {}}};\n", name, members[0], members[1]);
        return whole;
    }

    /// Some of its variables are used after its call, and the others are dead by then.
    std::string function(const std::string& name, const std::string& attribute, const std::string& callee,
                         int frame) {
        frame_ = frame;
        const std::string call =
            callee.empty() ? "sink = zero; // stop\n" : fmt::format("{}({});\n", callee, arguments_);
        std::string parameters;
        std::string body;
        std::string after;
        arguments_.clear();
        for (int i = 0; i < 4; ++i) {
            const auto [type, value] = scalar();
            const std::string parameter = new_name();
            parameters += fmt::format("{}{} {}", i > 0 ? ", " : "", type, parameter);
            arguments_ += (i > 0 ? ", " : "") + value;
            (between(0, 2) > 0 ? after : body) += fmt::format("sink = {};\n", parameter);
            ask(parameter);
            if (type != "enum colour" && type != "unsigned long")
                ask(fmt::format("{} * 2 - 1 > {}", parameter, between(-9, 9)));
        }
        for (int i = 0; i < 8; ++i) {
            const bool is_scalar = i < 4;
            const Variable local = variable(0, is_scalar ? Kinds::scalar : Kinds::all);
            body += (i == 7 ? "static " : "") + local.declaration + ";\n" + local.assignments;
            after +=
                is_scalar ? fmt::format("sink = {};\n", local.name) : fmt::format("keep(&{});\n", local.name);
            if (i != 0 || !is_cxx_) continue;
            body += fmt::format("const auto& {0}_reference = {0};\nkeep(&{0}_reference);\n", local.name);
            ask(local.name + "_reference", local.name);
        }
        return fmt::format("static {}__attribute__(({})) void {}({}) {{\n{}{}{}}}\n",
                           attribute == "noinline" ? "" : "inline ", attribute, name, parameters, body, call,
                           after);
    }

    bool is_cxx_;
    std::string types_;
    std::string arguments_;  ///< For the last function.
};

class FortranGenerator : public Generator {
public:
    explicit FortranGenerator(unsigned seed) : Generator(seed) {
        Part module;
        for (int i = 0; i < 8; ++i) add_variable(module, "", true);
        Part inner;
        for (int i = 0; i < 6; ++i) add_variable(inner, "", true);
        const int lower = between(-3, 3);
        for (const std::string text : {"shaped", "size(shaped)", "fixed", "N", "Label"}) ask(text);
        ask(fmt::format("Shaped({}, 2)", lower + 1));
        frame_ = 1;
        Part outer;
        for (int i = 0; i < 6; ++i) add_variable(outer, "", true);
        ask("window");
        ask("grid(2:3, 1)");
        program.source = fmt::format(
            "module store\nimplicit none\ninteger, volatile :: zero = 0\n{0}{1}end module\n"
            "module work\nuse store\nimplicit none\ninteger :: i\ncontains\nsubroutine inner(shaped, fixed, "
            "n, label)\ninteger :: n\nreal(8) :: shaped({2}:, :), fixed(n)\ncharacter(*) :: label\n{3}{4}"
            "zero = 0 ! stop\nprint *, shaped, fixed, n, label\n{5}end subroutine\nend module\n"
            "program outer\nuse work\nreal(8), target :: grid(6, 4)\nreal(8), pointer :: "
            "window(:)\n{6}{7}{8}grid = reshape([(i + zero, i = 1, 24)], [6, 4])\nwindow => grid(5:1:-2, 2)\n"
            "call inner(grid(1:6:2, 2:3), grid(:, 4), 5 + zero, 'a label')\nprint *, window\n{9}{10}end "
            "program\n",
            types_, module.declarations, lower, inner.declarations, inner.assignments, inner.uses,
            outer.declarations, module.assignments, outer.assignments, outer.uses, module.uses);
    }

private:
    struct Part {
        std::string declarations;
        std::string assignments;
        std::string uses;
    };

    void add_variable(Part& part, const std::string& owner, bool may_be_record) {
        const std::string name = new_name();
        const std::string path = owner + name;
        const auto add = [&](const std::string& type, const std::string& shape, const std::string& value) {
            part.declarations += fmt::format("{} :: {}{}\n", type, name, shape);
            part.assignments += fmt::format("{} = {}\n", path, value);
            part.uses += fmt::format("print *, {}\n", path);
            ask(owner + "V" + name.substr(1), path);
        };
        const int lower = between(-5, 5);
        switch (between(0, may_be_record ? 9 : 7)) {
            case 0:
                return add(fmt::format("integer({})", 2 << between(0, 2)), "",
                           fmt::format("{} + zero", between(-30000, 30000)));
            case 1: return add(fmt::format("real({})", 4 << between(0, 1)), "", real() + " + zero");
            case 2: return add("logical", "", fmt::format("zero == {}", between(0, 1)));
            case 3: return add("complex(8)", "", fmt::format("cmplx({} + zero, {}, 8)", real(), real()));
            case 4: return add("character(9)", "", "'word' // achar(65 + zero)");
            case 5:
                ask(fmt::format("{}({})", path, lower + 2));
                return add("integer", fmt::format("({}:{})", lower, lower + 3),
                           fmt::format("[(i * {} + zero, i = 1, 4)]", between(2, 9)));
            case 6:
            case 7:
                part.assignments += fmt::format("allocate({}({}:{} + zero, 0:1))\n", path, lower, lower + 2);
                ask(fmt::format("{}({}, 1)", path, lower + 1));
                return add("real(8), allocatable", "(:, :)",
                           fmt::format("reshape([(i * ({}) + zero, i = 1, 6)], [3, 2])", real()));
            default: break;
        }
        Part members;
        for (int i = 0; i < 3; ++i) add_variable(members, path + "%", false);
        types_ += fmt::format("type {}_type\n{}end type\n", name, members.declarations);
        part.declarations += fmt::format("type({0}_type) :: {0}\n", name);
        part.assignments += members.assignments;
        part.uses += members.uses;
    }

    std::string types_;
};

}  // namespace

GeneratedProgram generate_c(unsigned seed, bool is_cxx) { return CGenerator(seed, is_cxx).program; }

GeneratedProgram generate_fortran(unsigned seed) { return FortranGenerator(seed).program; }

}  // namespace debugger_stop::testing
