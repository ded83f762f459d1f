#include "core/base/container.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <map>

#include "tests/unit/scratch_folder.hpp"

namespace batchbayes {
namespace {

class Container : public test::WithScratchFolder {
 protected:
  detail::ContainerLimits limits_with(const std::map<std::string, std::string>& files) {
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories((folder / name).parent_path());
      std::ofstream(folder / name) << text << '\n';
    }
    return detail::container_limits(folder);
  }
};

TEST_F(Container, HasTheLowestLimitsOfItsGroupAndThoseAbove) {
  const auto limits = limits_with({{"proc/self/cgroup", "0::/jobs/7"},
                                   {"sys/fs/cgroup/cpu.max", "max 100000"},
                                   {"sys/fs/cgroup/jobs/cpu.max", "150000 100000"},
                                   {"sys/fs/cgroup/jobs/memory.max", "max"},
                                   {"sys/fs/cgroup/jobs/7/cpu.max", "400000 100000"},
                                   {"sys/fs/cgroup/jobs/7/memory.max", "1073741824"}});
  EXPECT_EQ(limits.cores, 1.5);
  EXPECT_EQ(limits.memory_bytes, 1 << 30);
}

TEST_F(Container, OfVersionOneSeesItsOwnGroupAtTheRoot) {
  const auto limits =
      limits_with({{"proc/self/cgroup", "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
                   {"sys/fs/cgroup/memory/memory.limit_in_bytes", "4096"}});
  EXPECT_EQ(limits.cores, 2);
  EXPECT_EQ(limits.memory_bytes, 4096);
}

TEST_F(Container, MayHaveNoLimits) {
  const auto limits =
      limits_with({{"proc/self/cgroup", "1:cpu:/"}, {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"}});
  EXPECT_TRUE(std::isinf(limits.cores));
  EXPECT_TRUE(std::isinf(limits.memory_bytes));
}

}  // namespace
}  // namespace batchbayes
