// gdb is the oracle for sdebug print, on generated programs. Each rank of one step runs another build of the
// program. ORACLE_SEEDS asks for more than one program of each language.
#include <regex>

#include <fmt/ranges.h>

#include "tests/cluster/generated_program.hpp"
#include "tests/cluster/source.hpp"

namespace debugger_stop::testing {
namespace {

/// Without what the two merely spell differently. Empty for anything but a value.
std::string normalised(const std::string& text) {
    static const std::regex token(R"(-? ?[0-9][0-9.e+-]*|[a-z]+)");
    if (text.contains('<') || text.contains("rror")) return "";
    const std::string lower = lower_case(text);
    std::vector<std::string> words;
    for (auto match = std::sregex_iterator(lower.begin(), lower.end(), token);
         match != std::sregex_iterator(); ++match) {
        std::string word = match->str();
        std::erase(word, ' ');
        if (word.contains('e') && word.contains('.'))
            word = fmt::to_string(std::strtod(word.c_str(), nullptr));
        if (word != "i") words.push_back(word == "true" ? "1" : word == "false" ? "0" : word);
    }
    return fmt::to_string(fmt::join(words, " "));
}

using ::testing::AnyOfArray;

class Oracle : public Cluster {
protected:
    using Answers = std::vector<std::string>;

    static unsigned seeds() {
        return parse_number<unsigned>(std::getenv("ORACLE_SEEDS") != nullptr ? std::getenv("ORACLE_SEEDS")
                                                                             : "")
            .value_or(1);
    }

    static Answers ask_gdb(const GeneratedProgram& program, const Row& rank) {
        std::string script = "set print address off\nset print symbol off\nset print repeats unlimited\n";
        for (const auto& [expression, frame, for_gdb] : program.questions) {
            script += fmt::format(
                "echo \\n@@\npython\ntry: gdb.execute('select-frame {}'); gdb.execute('output {}')\nexcept "
                "gdb.error as error: print('error', error)\nend\n",
                frame, for_gdb.empty() ? expression : for_gdb);
        }
        write_file("questions.gdb", script + "echo \\n\n");
        const std::string output =
            on_node(rank.node, fmt::format("as-user user1 gdb -batch -iex 'set "
                                           "debug-file-directory' -p {} -x questions.gdb 2>/dev/null; true",
                                           rank.pid));
        Answers answers;
        for (const std::string_view line : split(output, "\n")) {
            if (line.starts_with("@@")) answers.emplace_back(line.substr(2));
        }
        answers.resize(program.questions.size());  // gdb 13 may abort on an array of optimised Fortran.
        return answers;
    }

    static Answers ask_sdebug(const GeneratedProgram& program, std::size_t rank) {
        Command shell = start(fmt::format("sdebug shell -f json -r {}", rank));
        for (const auto& question : program.questions) shell.type("print '" + question.expression + "'\n");
        const std::string lines =
            jq(shell.finish().out, R"jq(.values[0].groups[0].value // "<\(.missing[0].reason)>")jq");
        return split(lines, "\n") | std::ranges::to<Answers>();
    }

    /// The first build is not optimised. All builds have the same values, where they have them.
    static void compare(const GeneratedProgram& program, const std::string& file,
                        const std::vector<std::string>& compilers) {
        write_file(file, program.source);
        std::vector<std::string> builds;
        for (const std::string options :
             {"-O0 -gdwarf-5", "-O0 -gdwarf-4", "-O2 -gdwarf-5", "-O2 -gdwarf-4"}) {
            for (const std::string& compiler : compilers) builds.push_back(compiler + " " + options);
        }
        std::string ranks;
        for (std::size_t rank = 0; rank < builds.size(); ++rank) {
            output_of(fmt::format("{} -w {} -o build{}", builds[rank], file, rank));
            ranks += fmt::format("{0} ./build{0}\n", rank);
        }
        write_file("ranks", ranks);
        const StoppedStep step(fmt::format("-n{} --debugger-stop-at={}:{} --multi-prog ranks", builds.size(),
                                           file, output_of("grep -n ' stop$' " + file + " | cut -d: -f1")));

        const Answers truth = ask_gdb(program, step.table[0]);
        for (std::size_t rank = 0; rank < builds.size(); ++rank) {
            const Answers gdbs = rank == 0 ? truth : ask_gdb(program, step.table[rank]);
            const Answers ours = ask_sdebug(program, rank);

            ASSERT_EQ(ours.size(), program.questions.size());
            for (std::size_t i = 0; i < ours.size(); ++i) {
                SCOPED_TRACE(fmt::format("{}: {} is {}; gdb says {}, and unoptimised {}", builds[rank],
                                         program.questions[i].expression, ours[i], gdbs[i], truth[i]));
                ASSERT_THAT(normalised(truth[i]), Not(IsEmpty()));
                // Where an optimiser has misled gdb, we may be misled in the same way, or say that we do not
                // know.
                const bool is_misled =
                    builds[rank].contains("-O2") && normalised(gdbs[i]) != normalised(truth[i]);
                EXPECT_THAT(normalised(ours[i]),
                            is_misled ? AnyOfArray(Answers{normalised(truth[i]), normalised(gdbs[i]), ""})
                                      : AnyOfArray(Answers{normalised(truth[i])}));
            }
        }
        output_of("scancel --me");
        ASSERT_TRUE(empties());
    }
};

TEST_F(Oracle, CValuesAreGdbs) {
    for (unsigned seed = 1; seed <= seeds(); ++seed)
        compare(generate_c(seed, false), "generated.c", {"gcc", "clang-22 --no-default-config"});
}

TEST_F(Oracle, CxxValuesAreGdbs) {
    for (unsigned seed = 1; seed <= seeds(); ++seed)
        compare(generate_c(seed, true), "generated.cpp", {"g++", "clang++-22 --no-default-config"});
}

TEST_F(Oracle, FortranValuesAreGdbs) {
    for (unsigned seed = 1; seed <= seeds(); ++seed)
        compare(generate_fortran(seed), "generated.f90", {"gfortran -ffree-line-length-none"});
}

}  // namespace
}  // namespace debugger_stop::testing
