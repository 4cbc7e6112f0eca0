; VOXEL's command line: [--seed N] [FILE].
%include "voxel/voxel.inc"

table game_usage
    db      "usage: voxel [OPTION]... [FILE]", 10
    db      10
    db      "A block world. Its first screen lists the keys, and Ctrl-C quits.", 10
    db      10
    db      "  FILE                       open this world, or begin it; Ctrl-S saves", 10
    db      "  --seed N                   begin on island number N", 10
    db      "  --colors true|256|16|none  by default, as the environment says", 10
    db      "  --no-mouse                 leave the mouse to the terminal", 10
    db      "  --help, --version", 10, 0
endtable

table seed_option
    db      "--seed"
endtable

string bad_seed_text, "--seed needs a whole number from 0 to 4294967295"
string unknown_text, "unknown option"
string second_file_text, "only one world can be open, so this is one too many"
string empty_name_text, "the file's name is empty"
string long_name_text, "the file's name is longer than 4000 bytes"

variable named_file, 8                      ; or 0
variable named_seed, 4
variable seed_is_named, 1

; Set the variables above. What is wrong with an argument ends the program.
; in:   edi = count of the arguments, rsi = their array
proc read_arguments, rbx, rbp, r12
    alias   next, rbx
    alias   end, rbp
    alias   argument, r12
    mov     next, rsi
    mov     edi, edi
    lea     end, [rsi + rdi * 8]
.argument:
    cmp     next, end
    je      .done
    mov     argument, [next]
    add     next, 8
    cmp     byte [argument], '-'
    je      .option
    mov     rdi, argument
    call    take_file
    jmp     .argument

.option:
    mov     rsi, argument
    mov     edi, seed_option
    mov     ecx, seed_option.bytes
    repe cmpsb
    jne     .unknown
    lea     rdi, [rsi + 1]
    cmp     byte [rsi], '='
    je      .seed
    cmp     byte [rsi], 0
    jne     .unknown
    mov     rdi, rsi                        ; empty, if no argument follows
    cmp     next, end
    je      .seed
    mov     rdi, [next]
    add     next, 8
.seed:
    call    take_seed
    jmp     .argument
.unknown:
    mov     edi, unknown_text
    mov     rsi, argument
    call    platform_refuse
.done:
endproc

; Take an argument as the name of the world's file.
; in:   rdi = an argument
proc take_file
    mov     rsi, rdi
    call    string_length
    mov     edi, second_file_text
    cmp     qword [named_file], 0
    jne     .refuse
    mov     [named_file], rsi
    xor     esi, esi
    mov     edi, empty_name_text
    test    rax, rax
    jz      .refuse
    mov     edi, long_name_text
    cmp     rax, MAX_NAME_BYTES
    jbe     .done
.refuse:
    call    platform_refuse
.done:
endproc

; Parse the seed, a decimal number that must fit 32 bits.
; in:   rdi = the value of --seed
proc take_seed
    xor     eax, eax
.digit:
    movzx   ecx, byte [rdi]
    sub     ecx, '0'
    cmp     ecx, 9
    ja      .refuse
    imul    rax, 10
    add     rax, rcx
    mov     [named_seed], eax
    mov     ecx, eax
    cmp     rcx, rax
    jne     .refuse
    inc     rdi
    cmp     byte [rdi], 0
    jne     .digit
    mov     byte [seed_is_named], 1
    return
.refuse:
    mov     edi, bad_seed_text
    xor     esi, esi
    call    platform_refuse
endproc after_exit
