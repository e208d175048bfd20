// The MPIs of the sandbox, and a job on one of them.
#pragma once

#include <regex>

#include "tests/cluster/launcher.hpp"

namespace debugger_stop::testing {

struct Mpi {
    std::string suffix;     ///< Of the programs that are built for it.
    std::string variables;  ///< With a space after each.
    std::string srun;
    std::string mpirun;
    std::string fortran;  ///< The compiler. Empty if it has no modules.
    std::string library;  ///< Empty for Debian's.

    bool is_installed() const { return library.empty() || run("test -e " + library).status == 0; }
};

inline const Mpi open_mpi_ob1{"", "", "srun --mpi=pmix", open_mpi_4, "mpif90.openmpi"};
inline const Mpi open_mpi_ucx{"", "OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any ",
                              "srun --mpi=pmix", open_mpi_4, "mpif90.openmpi"};
inline const Mpi conda_open_mpi_5{"",
                                  "LD_LIBRARY_PATH=/opt/sandbox/extras/lib ",
                                  "srun --mpi=pmix",
                                  open_mpi_5,
                                  "mpif90.openmpi",
                                  "/opt/sandbox/extras/lib/libmpi.so.40"};
inline const Mpi mpich_4{"-mpich", "", "srun --mpi=pmi2", mpich, "mpif90.mpich"};
// These two have MPICH's ABI under other file names, which MpiJob links into a folder.
// Over UCX, MPICH 5.0 never completes the persistent requests of `stall churn`, also without the recorder.
inline const Mpi mpich_5{
    "-mpich",
    "LD_LIBRARY_PATH=$HOME/lib:/opt/sandbox/mpich/lib MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp ",
    "srun --mpi=pmi2",
    "/opt/sandbox/mpich/bin/mpirun -ppn 1 -n 4",
    "mpif90.mpich",
    "/opt/sandbox/mpich/lib/libmpi.so.12"};
inline const Mpi intel_mpi{
    "-mpich",
    "LD_LIBRARY_PATH=$HOME/lib:/opt/sandbox/intel/lib I_MPI_ROOT=/opt/sandbox/intel FI_PROVIDER=tcp "
    "FI_PROVIDER_PATH=/opt/sandbox/intel/lib I_MPI_PIN=0 ",
    "env I_MPI_PMI_LIBRARY=$(echo /usr/lib/*/libpmi2.so.0) srun --mpi=pmi2",
    "/opt/sandbox/intel/bin/mpiexec.hydra -ppn 1 -n 4",
    "",
    "/opt/sandbox/intel/lib/libmpi.so.12"};

/// Four ranks on four nodes, which have said that they are ready.
class MpiJob : public ScriptedJob {
public:
    enum class Launcher { srun, mpirun };

    MpiJob(const Mpi& mpi, const std::string& options, const std::string& command,
           Launcher launcher = Launcher::srun)
        : ScriptedJob(Place::sbatch, "-N4 -n4 " + options,
                      fmt::format("rm -rf lib; mkdir lib; library={}\n"
                                  "ln -s $library lib/libmpich.so.12; ln -s "
                                  "${{library/libmpi.so/libmpifort.so}} lib/libmpichfort.so.12\n"
                                  "export {}RECEIVES=10000\n{} {}",
                                  mpi.library.empty() ? "none" : mpi.library, mpi.variables,
                                  launcher == Launcher::srun ? mpi.srun : mpi.mpirun, command)),
          launcher_(launcher) {
        await("ready", 4);
    }

    /// srun's step first, for the fault in PMIx that the administrators' page describes.
    ~MpiJob() {
        if (launcher_ == Launcher::srun)
            run("squeue --me --steps --noheader --format %i | grep -v batch | xargs -r scancel "
                "--signal=KILL");
    }

private:
    Launcher launcher_;
};

#define EXPECT_WHY(job, pattern) EXPECT_TRUE(::debugger_stop::testing::says((job).why(pattern), pattern))

inline ::testing::AssertionResult says(const std::string& answer, const std::string& pattern) {
    if (std::regex_search(answer, std::regex(pattern))) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << pattern << " is not in:\n" << answer;
}

/// A pattern for "(stall.c:76)", where that is the first line with the text.
inline std::string place_of(const std::string& file, const std::string& text) {
    return fmt::format(
        R"(\({}:{}\))", file,
        output_of(fmt::format("grep -n -m1 -E '{}' {}{} | cut -d: -f1", text, programs, file)));
}

}  // namespace debugger_stop::testing
