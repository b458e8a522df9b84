// What the compiler goes by when it compiles for this x86 processor: its maker, model and instruction sets, and the
// registers that the system saves. Nothing here differs between its cores.

EXPORT void identify(uint *words) {
    uint found[5][4], saved = 0, unused;
    const uint leaves[5][2] = {{0, 0}, {1, 0}, {7, 0}, {7, 1}, {0x80000001, 0}};
    for (int k = 0; k < 5; ++k)
        __asm__("cpuid"
                : "=a"(found[k][0]), "=b"(found[k][1]), "=c"(found[k][2]), "=d"(found[k][3])
                : "a"(leaves[k][0]), "c"(leaves[k][1]));
    if (found[1][2] >> 27 & 1) __asm__("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    found[1][1] = saved; // in place of the core's number
    for (int k = 0; k < 20; ++k) words[k] = k / 8 == 1 && found[0][0] < 7 ? 0 : found[k / 4][k % 4];
}
