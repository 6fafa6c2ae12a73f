// bazel/environment.sh, on a machine whose only installer is a stand-in.
#include <fstream>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

class FirstUse : public testing::Test {
 protected:
  void SetUp() override {
    std::ofstream(folder / "packages") << "one=1\ntwo=2\n";
    std::ofstream(folder / "stand-in") << "#!/bin/sh\necho \"${0##*/} $*\" >>calls\n"
                                          "[ ! -e offline ] && mkdir -p \"$5\"\n";
    const Outcome linked = shell(
        "mkdir bin && for tool in bash sha256sum cut uname mkdir dirname rm mv chmod touch flock; "
        "do "
        "ln -s \"$(command -v $tool)\" bin; done",
        folder);
    ASSERT_EQ(linked.status, 0) << linked.output;
  }

  // The release is served from a file.
  Outcome run(const std::string& settings = "") const {
    return shell(
        "env -i PATH=\"$PWD/bin\" HOME=\"$PWD/a home\" "
        "MURICEA_MICROMAMBA_URL=\"file://$PWD/stand-in\" " +
            settings + " \"$root/bazel/environment.sh\" packages",
        folder);
  }

  void install_as(const std::string& name) const { shell("install stand-in bin/" + name, folder); }
  bool add_curl() const { return shell("ln -s \"$(command -v curl)\" bin", folder).status == 0; }
  std::string calls() const { return read_file(folder / "calls"); }

  const std::filesystem::path folder = scratch_folder();
};

TEST_F(FirstUse, FetchesMicromambaSaysWhatItInstallsAndDoesSoOnce) {
  if (!add_curl()) GTEST_SKIP() << "no curl";
  const Outcome first = run("MURICEA_MICROMAMBA_SHA256=$(sha256sum <stand-in | cut -c1-64)");
  EXPECT_EQ(first.status, 0);
  EXPECT_TRUE(contains(first.output, "downloading file://"));
  EXPECT_TRUE(contains(first.output, "installing one=1 two=2 from conda-forge into "));
  EXPECT_TRUE(contains(calls(), "--override-channels --channel conda-forge one=1 two=2\n"));

  const std::string calls_before = calls();
  const Outcome second = run();
  EXPECT_TRUE(contains(second.output, "a home/.cache/muricea/tools/env-"));
  EXPECT_TRUE(first.output.ends_with(second.output));
  EXPECT_EQ(calls(), calls_before);
}

TEST_F(FirstUse, NeitherRunsNorKeepsADownloadWithAnotherChecksum) {
  if (!add_curl()) GTEST_SKIP() << "no curl";
  const Outcome outcome = run();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(contains(outcome.output, "nothing was installed"));
  EXPECT_EQ(calls(), "");
  EXPECT_EQ(shell("find . -type f -name 'micromamba*'", folder).output, "");
}

TEST_F(FirstUse, SaysWhatItNeedsToDownload) {
  const Outcome outcome = run();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(contains(outcome.output, "needs curl or wget"));
}

TEST_F(FirstUse, PrefersMicromambaThenMambaThenConda) {
  for (const std::string installer : {"conda", "mamba", "micromamba"}) {
    install_as(installer);
    std::filesystem::remove(folder / "calls");
    EXPECT_EQ(run("MURICEA_TOOLS_DIR=" + installer).status, 0);
    EXPECT_TRUE(calls().starts_with(installer + " create")) << calls();
  }
}

TEST_F(FirstUse, TriesAgainAfterAFailedInstall) {
  install_as("conda");
  std::ofstream(folder / "offline") << "yes";
  EXPECT_EQ(run().status, 1);
  std::filesystem::remove(folder / "offline");
  const Outcome again = run();
  EXPECT_EQ(again.status, 0);
  EXPECT_TRUE(contains(again.output, "installing"));
}

}  // namespace
}  // namespace muricea::test
