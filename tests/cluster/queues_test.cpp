#include "tests/cluster/halo.hpp"
#include "tests/cluster/launcher.hpp"

namespace debugger_stop::testing {
namespace {

using Queues = Cluster;

const std::string receives_unavailable =
    R"jq([.unavailable[] | select(.queue == "receive") | "\(.ranks): \(.reason)"] | join("\n"))jq";

TEST_F(Queues, ListEveryPendingOperationAndNoOther) {
    const std::string expected =
        R"([[0,"receive","MPI_COMM_WORLD",3,4,2],[0,"receive","MPI_COMM_WORLD","any",1,24],)"
        R"([0,"receive","even",2,"any",20],[0,"send","bridge",3,3,1048576],[3,"send","odd\u001b[31m",1,5,8]])";
    for (const std::string& mpi : open_mpis()) {
        const Halo job(mpi, "variety");
        EXPECT_EQ(job.settled("queues",
                              "[.operations[] | [.rank, .queue, .communicator, .peer, .tag, .bytes]] | sort",
                              expected),
                  expected);
        const Outcome text = job.sdebug("queues");
        EXPECT_EQ(text.status, 0);
        EXPECT_THAT(text.out, AllOf(ContainsRegex("odd\\\\x1b.31m\n.*\n +3 +send +1 +5 +8\n"),
                                    HasSubstr("ranks 0-3: unexpected messages are unavailable")));
    }
}

TEST_F(Queues, ManyComeInTheOrderOfMatchingAlsoThroughTheHelpersWatch) {
    const Halo job("--debugger-crash --export=ALL,RECEIVES=10000 " + debians_open_mpi, "many");
    EXPECT_EQ(job.settled("queues", "[.operations[] | select(.rank == 2) | .tag] == [range(10000)]", "true"),
              "true");
    EXPECT_THAT(job.sdebug("deadlock").out,
                HasSubstr("for rank 3, tag 0; and rank 3, tag 1; and rank 3, tag 2; and 9997 more"));
}

TEST_F(Queues, AreUnavailableAndNotEmptyWhereTheMpiCannotShowThem) {
    for (const auto& [launch, reason] : std::vector<std::pair<std::string, std::string>>{
             {"--mpi=pmix env OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any halo",
              "only with pml ob1, not ucx"},
             {"--mpi=pmix env OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi OMPI_MCA_mtl_ofi_provider_include=sockets "
              "halo",
              "only with pml ob1, not cm"},
             {"--mpi=pmi2 halo-mpich", "has no queue library"},
             {"sh -c 'echo ready; sleep 600'", "no MPI library"}}) {
        const Outcome outcome = Halo(launch, "pair").sdebug("queues -f json");
        EXPECT_EQ(outcome.status, 1);
        EXPECT_EQ(jq(outcome.out, ".operations"), "[]");
        EXPECT_THAT(jq(outcome.out, receives_unavailable), ContainsRegex("^0-3: .*" + reason));
    }
}

TEST_F(Queues, ALibraryThatMisbehavesCostsOnlyItsRanksAndNeverRunsAsRoot) {
    output_of("for fault in crash loop greed spy; do cp " + programs + "libbad-queues.so $fault.so; done");
    write_file("choose", R"(#!/bin/bash
faults=(crash loop greed spy absent)
((SLURM_PROCID >= 5)) || export QUEUE_LIBRARY=$HOME/${faults[SLURM_PROCID]}.so
halo "$@")");
    const Halo job("--mpi=pmix --distribution=cyclic ./choose", "pair", 8);
    ASSERT_EQ(job.settled("queues --ranks 5-7", "[.operations[].rank]", "[5,6,7]"), "[5,6,7]");
    const Outcome outcome = run("sdebug queues -f json --timeout 18 " + job.step, "root");
    EXPECT_EQ(outcome.status, 3);
    EXPECT_EQ(jq(outcome.out, "[.missing, [.operations[].rank]]"), "[[],[5,6,7]]");
    EXPECT_THAT(jq(outcome.out, receives_unavailable),
                AllOf(HasSubstr("0,2: its MPI's queue library crashed with SIGSEGV"),
                      HasSubstr("1: its MPI's queue library did not finish"),
                      HasSubstr("3: its MPI's queue library lacks mqs_"),
                      ContainsRegex("4: .*absent.so' cannot be loaded")));
    EXPECT_EQ(output_of("cat loaded-by"), "1001 1001");
    EXPECT_EQ(jq(job.sdebug("ranks -f json").out, "[.ranks[].state] | unique"), R"(["running"])");
}

TEST_F(Queues, TypesComeOnlyFromTheHeadersOfTheSameBuildAndAreKept) {
    const std::string headers = output_of("pkg-config --variable=includedir ompi-c");
    const Halo job(debians_open_mpi, "pair");
    const auto obstacle = [&](const std::string& rank) {
        return jq(job.sdebug("queues -f json -r " + rank).out, receives_unavailable);
    };
    output_of("mkdir -p empty; sed 's/OPAL_ENABLE_DEBUG 0/OPAL_ENABLE_DEBUG 1/' " + headers +
              "/openmpi/opal_config.h >debug.h;"
              "sed 's/OMPI_RELEASE_VERSION .*/OMPI_RELEASE_VERSION 99/' " +
              headers + "/openmpi/opal_config.h >newer.h; rm -rf .cache");
    cover("n1", headers + "/openmpi/opal_config.h", "~user1/debug.h");
    cover("n2", headers + "/openmpi/opal_config.h", "~user1/newer.h");
    cover("n3", headers, "~user1/empty");
    EXPECT_THAT(obstacle("0"), HasSubstr("of another build"));
    EXPECT_THAT(obstacle("1"), HasSubstr("of another build"));
    EXPECT_THAT(obstacle("2"), HasSubstr("libopenmpi-dev"));
    EXPECT_EQ(obstacle("3"), "");
    EXPECT_EQ(obstacle("0-3"), "");
    output_of("truncate --size 3000 .cache/debugger-stop/*");
    EXPECT_EQ(obstacle("3"), "");
}

TEST_F(Queues, ContinueOpensTheGateThatAToolLeftShut) {
    if (!has_open_mpi_4()) GTEST_SKIP() << "Open MPI 5 never waits at the gate";
    Command srun = start("OMPI_MCA_orte_in_parallel_debugger=1 srun -N4 --mpi=pmix ring");
    ASSERT_TRUE(eventually([] { return run("sdebug stacks --full").out.contains("wait_for_debugger"); }));
    EXPECT_THAT(output_of("sdebug continue"), HasSubstr("continued"));
    EXPECT_EQ(srun.finish().status, 0);
}

TEST_F(Queues, ComeFromAnOpenMpiThatHasBeenMoved) {
    const std::vector<std::string> launches = open_mpis();
    if (launches.size() == 1) return;
    const Halo job("--export=ALL,QUEUE_LIBRARY=/gone/libompi_dbg_msgq.so " + launches.back(), "pair");
    EXPECT_EQ(job.settled("deadlock", ".verdict", "deadlock"), "deadlock");
}

}  // namespace
}  // namespace debugger_stop::testing
