#pragma once

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {

/// programs/halo.c on four nodes, in one of its cases.
class Halo {
public:
    /// `launch` is what goes between srun's own options and the case.
    Halo(const std::string& launch, const std::string& trouble, int ranks = 4)
        : srun(start_until(fmt::format("srun -N4 -n{} {} {}", ranks, launch, trouble), "ready", ranks)),
          step(output_of("squeue --me --steps --noheader --format %i | tail -n 1")) {}
    ~Halo() { run("scancel --signal=KILL " + step); }

    Outcome sdebug(const std::string& arguments) const {
        return run(fmt::format("sdebug {} {}", arguments, step));
    }

    /// What a jq program makes of a command's JSON, once the ranks have got to where that is `expected`.
    std::string settled(const std::string& command, const std::string& program,
                        const std::string& expected) const {
        std::string answer;
        std::ignore = eventually(
            [&] { return (answer = jq(sdebug(command + " -f json").out, program)) == expected; }, 20s);
        return answer;
    }

    Command srun;
    std::string step;
};

inline const std::string debians_open_mpi = "--mpi=pmix halo";

/// Debian's, and conda-forge's, which has its own DWARF. Without that one the test goes on, but counts as
/// skipped.
inline std::vector<std::string> open_mpis() {
    if (run("test -e /opt/sandbox/extras/lib/libmpi.so").status != 0) {
        [] { GTEST_SKIP() << "./dev installs Open MPI 5 only where there is micromamba"; }();
        return {debians_open_mpi};
    }
    return {debians_open_mpi, "--mpi=pmix env LD_LIBRARY_PATH=/opt/sandbox/extras/lib halo"};
}

}  // namespace debugger_stop::testing
