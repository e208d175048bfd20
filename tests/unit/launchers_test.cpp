#include "debugger_stop/model/launchers.hpp"

#include <algorithm>

#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

std::string with_nulls(std::string words) {
    std::ranges::replace(words, ' ', '\0');
    return words;
}

std::optional<RankClaim> claim(Launcher launcher, const std::string& environment,
                               const std::string& command_line = "", const std::string& place = "n1 40") {
    return RanksParent{launcher, with_nulls(command_line), place}.claim_in(with_nulls(environment));
}

TEST(Launchers, AreKnownUnderDebiansNames) {
    EXPECT_EQ(launcher_named("/usr/bin/mpirun.openmpi"), Launcher::open_mpi);
    EXPECT_EQ(launcher_named("mpiexec.mpich"), Launcher::hydra);
    EXPECT_EQ(launcher_named("mpirun.log"), std::nullopt);
}

TEST(RankClaim, IsReadFromTheLaunchersOwnVariables) {
    const std::string all =
        "LOCAL_RANK=0 RANK=1 WORLD_SIZE=2 PMI_RANK=3 PMI_SIZE=4 PMIX_RANK=5 OMPI_COMM_WORLD_SIZE=6";
    EXPECT_EQ(claim(Launcher::torchrun, all)->rank, 1);
    EXPECT_EQ(claim(Launcher::hydra, all)->rank, 3);
    EXPECT_EQ(claim(Launcher::open_mpi, all)->rank, 5);
}

TEST(RankClaim, IsRefusedIfItCannotBe) {
    for (const char* environment : {"", "RANK=1", "RANK=2 WORLD_SIZE=2", "RANK=-1 WORLD_SIZE=2",
                                    "RANK=x WORLD_SIZE=2", "RANK=0 WORLD_SIZE=2000000000"})
        EXPECT_EQ(claim(Launcher::torchrun, environment), std::nullopt) << environment;
}

TEST(RankClaim, HasTheSameLaunchOnEveryNodeAndAnotherForEachLaunch) {
    const auto torchrun = [](const std::string& local_size, const std::string& place) {
        return claim(Launcher::torchrun,
                     "RANK=0 WORLD_SIZE=4 MASTER_PORT=29500 LOCAL_WORLD_SIZE=" + local_size, "", place)
            ->launch;
    };
    EXPECT_EQ(torchrun("2", "n1 40"), torchrun("2", "n2 41"));
    EXPECT_NE(torchrun("4", "n1 40"), torchrun("4", "n2 40"));

    const auto hydra = [](const std::string& arguments) {
        return claim(Launcher::hydra, "PMI_RANK=0 PMI_SIZE=4", arguments)->launch;
    };
    EXPECT_EQ(hydra("proxy --control-port n1:7 --proxy-id 0"),
              hydra("proxy --control-port n1:7 --proxy-id 1"));
    EXPECT_NE(hydra("proxy --control-port n1:7"), hydra("proxy --control-port n1:8"));
}

}  // namespace
}  // namespace debugger_stop
