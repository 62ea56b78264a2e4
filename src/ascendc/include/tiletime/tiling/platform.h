// What the host may ask about the chip. The simulator answers from its model.
#pragma once
#include <cstdint>

enum class NpuArch : uint32_t {
    DAV_1001 = 1001,
    DAV_2002 = 2002,
    DAV_2201 = 2201,
    DAV_3002 = 3002,
    DAV_3510 = 3510,
    DAV_RESV = 0xffff
};

namespace platform_ascendc {
enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class SocVersion {
    ASCEND910,
    ASCEND910B,
    ASCEND310P,
    ASCEND310B,
    ASCEND950,
    ASCEND910_95 = ASCEND950,
    ASCEND910_93,
    RESERVED_VERSION = 99999
};

struct PlatformAscendC {
    uint32_t GetCoreNumAic() const { return tiletime::ask("cube"); }
    uint32_t GetCoreNumAiv() const { return tiletime::ask("vector"); }
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumVector() const { return 0; }
    uint32_t GetVecRegLen() const { return 256; }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
    SocVersion GetSocVersion() const { return tiletime::is_950 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B; }
    NpuArch GetCurNpuArch() const { return NpuArch(TILETIME_ARCH); }
    void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const {
        constexpr const char* names[] = {"L0A", "L0B", "L0C", "L1", "L2", "UB", "GM", "FB", "BT", ""};
        bytes = tiletime::ask(names[int(memory)]);
    }
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const {
        return cubes == 0 || vectors == 0 || cubes > vectors ? slices : tiletime::ceil_div(slices, vectors / cubes);
    }
};

struct PlatformAscendCManager {
    // The chip is the one that the command line names.
    static PlatformAscendC* GetInstance(const char* = nullptr) {
        static PlatformAscendC platform;
        return &platform;
    }
};
}  // namespace platform_ascendc
