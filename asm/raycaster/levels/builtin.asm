; The built-in levels, and which level is being played.
%include "macros.inc"
%include "raycaster/levels/level.inc"
extern level_parse, string_length, init_game

; Their texts one after another, each with a zero byte after it.
table builtin_levels
.first:
    incbin  "raycaster/levels/1-crossroads.level"
    db      0
.second:
    incbin  "raycaster/levels/2-foundry.level"
    db      0
.third:
    incbin  "raycaster/levels/3-keep.level"
    db      0
endtable

table builtin_starts
    dd      builtin_levels.first, builtin_levels.second, builtin_levels.third
endtable
BUILTIN_LEVELS      equ builtin_starts.bytes / 4

variable level_number, 8                    ; from 0
variable last_level_flag, 8
variable own_level_flag, 8                  ; `level` is the player's own, not a built-in one

; Put the current level in `level`, and set last_level_flag.
proc level_fetch
    mov     byte [last_level_flag], 1
    cmp     byte [own_level_flag], 0
    jne     .done
    mov     rax, [level_number]
    cmp     eax, BUILTIN_LEVELS - 1
    sete    [last_level_flag]
    mov     edi, [builtin_starts + rax * 4]
    call    string_length
    mov     esi, eax
    call    level_parse
.done:
endproc

; Begin the next level, or the first after the last.
leaf next_level
    mov     rax, [last_level_flag]
    dec     eax
    inc     dword [level_number]
    and     [level_number], eax
    return  init_game
endproc noreturn
