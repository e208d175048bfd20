// Runs the examples of the README, the manual and the man pages. A comment before each says what it is given:
//
//   <!-- given: srun -N4 halo pair -->    a step that runs meanwhile
//   <!-- given: nothing -->
//   <!-- not run: the reason -->
//
// Each command must succeed, unless it shows a crash, and each line that is shown as its output
// must appear, with any numbers.

#include <filesystem>

#include "debugger_stop/os/file.hpp"
#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

/// It has the only program that is called `python`.
const std::string pytorch = "/opt/sandbox/applications/bin";

struct Example {
    struct Part {
        std::string command;
        std::string input;  ///< What is typed at gdb's prompt.
        std::vector<std::string> output;
    };

    std::string given;
    std::vector<Part> parts;
};

std::string with_all_replaced(std::string text, std::string_view old, std::string_view replacement) {
    for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += replacement.size())
        text.replace(at, old.size(), replacement);
    return text;
}

void add_line(Example& example, std::string_view line, bool has_prompts) {
    if (line.starts_with("#!")) {
        example.parts.push_back({"sbatch --wait", std::string(line) + "\n"});
    } else if (!example.parts.empty() && example.parts.back().command == "sbatch --wait") {
        example.parts.back().input.append(line).append("\n");
    } else if (!has_prompts || line.starts_with("$ ")) {
        example.parts.push_back({std::string(line.substr(has_prompts ? 2 : 0))});
    } else if (line.starts_with("(gdb) ")) {
        example.parts.back().input.append(line.substr(6)).append("\n");
    } else {
        example.parts.back().output.emplace_back(line);
    }
}

std::vector<Example> examples_in(const std::filesystem::path& page) {
    const std::string text = with_all_replaced(read_file(page).value(), "\\-", "-");
    std::vector<Example> examples;
    std::string comment;
    std::string_view opening;
    for (const std::string_view line : split(text, "\n")) {
        if (line.starts_with("<!-- ") || line.starts_with(".\\\" ")) {
            comment = with_all_replaced(std::string(line.substr(line.find(' ') + 1)), " -->", "");
        } else if (line == "```console" || line == "```sh" || line == ".EX") {
            EXPECT_THAT(comment, ContainsRegex("^(given|not run): ")) << page;
            if (comment.starts_with("given: ")) examples.push_back({comment.substr(7)});
            opening = std::exchange(comment, "").starts_with("given: ") ? line : "";
        } else if (line == "```" || line == ".EE") {
            opening = "";
        } else if (!opening.empty()) {
            add_line(examples.back(), line, opening == "```console");
        }
    }
    return examples;
}

/// Numbers and spacing may differ, and … stands for anything.
std::string pattern_of(std::string_view shown) {
    std::string pattern;
    for (const char c : with_all_replaced(std::string(trim(shown)), "…", "\n")) {
        const std::string piece = c == '\n'                                         ? ".*"
                                  : c == ' '                                        ? " +"
                                  : std::isdigit(c) != 0                            ? "[0-9]+"
                                  : std::string_view("\\^$.|?*+()[]{}").contains(c) ? std::string{'\\', c}
                                                                                    : std::string{c};
        if (!(piece.ends_with('+') && piece != "\\+" && pattern.ends_with(piece))) pattern += piece;
    }
    return pattern;
}

class Manual : public Cluster {
protected:
    /// An srun is left running once its ranks are stopped or ready, and its output so far is returned.
    Outcome perform(const std::string& command, const std::string& input) {
        std::string typed = with_all_replaced(command, "/usr/share", "/opt/debugger-stop/share");
        if (typed.ends_with(" &")) typed.resize(typed.size() - 2);
        if (!sruns.empty()) typed = with_all_replaced(typed, "4242", std::to_string(sruns.back().pid()));
        Command process = start("export SLURM_MPI_TYPE=pmix PATH=$PATH:" + pytorch + "; " +
                                (command.starts_with("srun ") ? typed.insert(5, "-N4 ") : typed));
        process.type(input);
        if (!command.starts_with("srun")) return process.finish();
        const auto is_ready = [&] {
            return process.so_far().err.contains("sdebug continue") ||
                   count_of(process.so_far().out, "\n") >= 4;
        };
        EXPECT_TRUE(eventually([&] { return is_ready() || !process.is_running(); }) && is_ready())
            << process.so_far();
        Outcome outcome = sruns.emplace_back(std::move(process)).so_far();
        outcome.status = 0;
        return outcome;
    }

    void expect_to_work(const Example& example) {
        if (example.given != "nothing") perform(example.given, "");
        for (const Example::Part& part : example.parts) {
            std::vector<::testing::Matcher<std::string>> lines;
            for (const std::string& line : part.output) lines.push_back(ContainsRegex(pattern_of(line)));
            const auto shows_all = ::testing::AllOfArray(lines);
            Outcome outcome;
            // Ranks that have said that they are ready may have a few steps to go.
            const bool is_repeatable = part.input.empty() && !part.command.contains("srun ");
            std::ignore = eventually(
                [&] {
                    return outcome = perform(part.command, part.input),
                           ::testing::Value(outcome.out + outcome.err, shows_all);
                },
                is_repeatable ? 10s : 0s);
            EXPECT_EQ(outcome.status != 0,
                      part.command.contains("--debugger-crash python") || part.input.contains("segv"))
                << part.command << "\n"
                << outcome;
            EXPECT_THAT(outcome.out + outcome.err, shows_all) << part.command;
        }
        // The steps first, for the fault in PMIx that the administrators' page describes.
        const Outcome steps =
            run("squeue --me --steps --noheader --format %i | xargs -r scancel --signal=KILL");
        for (const std::string_view error : split(steps.err, "\n"))  // One may have just ended by itself.
            EXPECT_THAT(std::string(error), ContainsRegex("Invalid job id|already completing|: No error"));
        output_of("scancel --me");
        EXPECT_TRUE(empties());
        sruns.clear();
    }

    std::vector<Command> sruns;
};

TEST_F(Manual, EveryExampleWorks) {
    output_of("cp " + programs + "ring.c app.c; mpicc.openmpi -g app.c -o app");
    write_file("wrapper.sh", "#!/bin/sh\n./app\n");
    std::size_t count = 0;
    for (const auto& page : std::filesystem::directory_iterator("/opt/sandbox/manual")) {
        if (page.path().filename() == "pytorch.md") continue;
        SCOPED_TRACE(page.path());
        for (const Example& example : examples_in(page)) {
            expect_to_work(example);
            ++count;
        }
    }
    EXPECT_GE(count, 10);
}

using PyTorchManual = Manual;

TEST_F(PyTorchManual, EveryExampleWorks) {
    if (run("test -x " + pytorch + "/python").status != 0)
        GTEST_SKIP() << "./dev installs PyTorch only where there is micromamba";
    output_of("cp " + programs + "training.py .");
    const std::vector<Example> examples = examples_in("/opt/sandbox/manual/pytorch.md");
    for (const Example& example : examples) expect_to_work(example);
    EXPECT_GE(examples.size(), 3);
}

TEST_F(Manual, TheManPagesNameEveryCommandAndOption) {
    const auto expect_all_in = [](const std::string& page, const std::string& words) {
        const std::string text =
            with_all_replaced(read_file("/opt/debugger-stop/share/man/" + page).value(), "\\-", "-");
        EXPECT_GE(split(words, "\n").size(), 8);
        for (const std::string_view word : split(words, "\n"))
            EXPECT_THAT(text, HasSubstr(std::string(word)));
    };
    expect_all_in("man8/debugger-stop.8", output_of("srun --help | grep -Eo -- '--debugger-[a-z-]+'"));
    expect_all_in(
        "man1/sdebug.1",
        output_of(R"(for command in $(sdebug --help | sed -n '/^Subcommands/,/^$/s/^  \([a-z]\+\).*/\1/p'); do
                                                   echo $command; sdebug $command --help | grep '^  -' | grep -Eo -- '--[a-z-]+'; done)"));
}

}  // namespace
}  // namespace debugger_stop::testing
