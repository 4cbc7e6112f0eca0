; size_t count_byte(const char *text, size_t blocks, int byte), 32 bytes a block.
global count_byte
section .text
count_byte:
    vmovd xmm0, edx
    vpbroadcastb ymm0, xmm0
    xor eax, eax
.block:
    vpcmpeqb ymm1, ymm0, [rdi]
    vpmovmskb ecx, ymm1
    popcnt ecx, ecx
    add rax, rcx
    add rdi, 32
    dec rsi
    jnz .block
    vzeroupper
    ret
