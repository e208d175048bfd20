// The ways in which people start a parallel job.
#pragma once

#include <regex>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {

inline const std::string open_mpi_4 = "mpirun.openmpi --bind-to none --map-by node";
/// Debian 13 has release 5 under that name.
inline bool has_open_mpi_4() { return output_of("pkg-config --modversion ompi-c").starts_with("4."); }

inline const std::string open_mpi_5 = "/opt/sandbox/extras/bin/mpirun --bind-to none --map-by node";
inline const std::string mpich = "mpirun.mpich -ppn 1 -n $SLURM_NTASKS";
inline const std::string torchrun = "/opt/sandbox/applications/bin/torchrun";
inline const std::string apptainer = "/opt/sandbox/containers/bin/apptainer";

/// Makes an image with one of the test programs, and gives the command that runs it there.
inline std::string in_container(const std::string& program) {
    output_of(
        fmt::format("mkdir -p image/{{app,dev,etc,home,proc,run,sys,tmp,usr}} && cd image && "
                    "ln -sf usr/{{bin,lib,lib64}} . && cp {}{} app",
                    programs, program));
    return fmt::format("{} --silent exec --bind /usr,/etc,/run image /app/{}", apptainer, program);
}

/// Whether the programs from conda-forge that a command line names are there.
inline bool is_installed(const std::string& command) {
    return run(fmt::format(
                   "for word in $(grep -o '/opt/sandbox/[aceim][a-z]*/bin/[a-z.]*' <<'END'\n{}\nEND\n); "
                   "do test -x $word || exit; done",
                   command))
               .status == 0;
}

/// A job that runs a script, with all that it prints in one file.
class ScriptedJob {
public:
    enum class Place {
        sbatch,
        salloc,            ///< The prompt is on the login host.
        interactive_step,  ///< It is on the job's first node.
    };

    ScriptedJob(Place place, const std::string& options, const std::string& script)
        : submitter_(submit(place, options, script)) {
        EXPECT_TRUE(eventually([] { return !output_of("squeue --me --noheader --format %i").empty(); }));
        id = output_of("squeue --me --noheader --format %i");
    }
    ScriptedJob(const ScriptedJob&) = delete;

    ~ScriptedJob() {
        run("scancel --me");
        EXPECT_TRUE(ends());
    }

    /// Open MPI 5.0.7 ends its messages with a null.
    std::string output() const {
        std::string text = read_file("/home/user1/job.out").value_or("");
        std::erase_if(text, [](char c) { return c == '\r' || c == '\0'; });
        return text;
    }

    /// Gives all output so far. Throws if `text` does not come that many times.
    std::string await(const std::string& text, std::size_t times = 1) const {
        std::string seen;
        if (!eventually([&] { return count_of(seen = output(), text) >= times; }))
            throw Error("'{}' did not come {} times in:\n{}", text, times, seen);
        return seen;
    }

    [[nodiscard]] bool ends() const {
        return eventually([] { return output_of("squeue --me --noheader").empty(); });
    }

    Outcome sdebug(const std::string& command, const std::string& rest = "") const {
        return run(fmt::format("sdebug {} {} {}", command, id, rest));
    }

    /// "deadlock 0-1", and then the first three lines of the text. It asks again until that has `pattern`,
    /// since the ranks may have some steps to go.
    std::string why(const std::string& pattern) const {
        std::string answer;
        std::ignore = eventually(
            [&] {
                answer = jq(sdebug("why", "-f json").out,
                            R"jq("\(.verdict) \(.culprits)", .summary, .details[:2][])jq");
                return std::regex_search(answer, std::regex(pattern));
            },
            20s);
        return answer;
    }

    std::string id;

private:
    static Command submit(Place place, const std::string& options, const std::string& script) {
        output_of("rm -f job.out finish");
        write_file("job", fmt::format("#!/bin/bash\n{}{}\n",
                                      place == Place::sbatch ? "#SBATCH " + options + "\n" : "", script));
        if (place == Place::sbatch) return start("sbatch --output=job.out job");
        if (place == Place::salloc) return start(fmt::format("salloc {} ./job >job.out 2>&1", options));

        output_of(
            "(cat /etc/slurm/slurm.conf; echo LaunchParameters=use_interactive_step) >/etc/slurm/prompt.conf",
            "root");
        Command terminal =
            start(fmt::format("SLURM_CONF=/etc/slurm/prompt.conf script --quiet --flush --command 'salloc "
                              "{}' job.out >/dev/null",
                              options));
        terminal.type(script + "; exit\n");
        return terminal;
    }

    Command submitter_;
};

}  // namespace debugger_stop::testing
