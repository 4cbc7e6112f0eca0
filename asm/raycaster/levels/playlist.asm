; The levels that are played in turn: the built-in ones, or the files of the command line.
%include "raycaster/levels/level.inc"

%assign BUILTIN_LEVELS 0
%macro builtin 1.nolist
    incbin  %strcat("raycaster/levels/", %1, ".level")
    db      0
    %assign BUILTIN_LEVELS BUILTIN_LEVELS + 1
%endmacro

; Their texts one after another, each with a zero byte after it.
table builtin_levels
    builtin "1-crossroads"
    builtin "2-kennels"
    builtin "3-foundry"
    builtin "4-chapel"
    builtin "5-keep"
    builtin "6-throne"
endtable

variable file_levels, MAX_FILES * Level_size
variable file_count, 4
variable level_number, 8                    ; from 0
variable level_count, 8
variable last_level_flag, 8
variable own_level_flag, 8                  ; 1 to play `level` as it stands, for the editor

; Put the current level in `level`, and set level_count and last_level_flag.
proc level_fetch
    mov     byte [last_level_flag], 1
    cmp     byte [own_level_flag], 0
    jne     .done
    mov     edx, [level_number]
    mov     eax, BUILTIN_LEVELS
    mov     ecx, [file_count]
    test    ecx, ecx
    cmovnz  eax, ecx
    mov     [level_count], eax
    dec     eax
    cmp     eax, edx
    sete    [last_level_flag]
    jrcxz   .builtin
    imul    esi, edx, Level_size
    add     esi, file_levels
    mov     edi, level
    mov     ecx, Level_size / 8
    rep movsq
.done:
    return

.builtin:
    mov     edi, builtin_levels
    xor     eax, eax
.skip:
    mov     esi, edi
    or      ecx, -1
    repne scasb
    dec     edx
    jns     .skip
    sub     edi, esi
    xchg    edi, esi
    dec     esi
    tail_call level_parse
endproc after_jump

; Begin the next level, or the first after the last.
leaf next_level
    mov     rax, [last_level_flag]
    dec     eax                             ; a mask: 0 after the last level, else all ones
    inc     dword [level_number]
    and     [level_number], eax
    tail_call init_game
endproc after_jump
