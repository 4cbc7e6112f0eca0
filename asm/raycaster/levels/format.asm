; From a level back to text that parse.asm reads as the same level.
%include "macros.inc"
%include "raycaster/levels/level.inc"
extern level, tile_characters, string_append

; Without a title and the empty line under it, a draft's top row could be taken for a title.
string untitled, "Untitled"

; out:  rax = the level's title, or a name for one with none; no other register changes
leaf level_name
    mov     eax, level + Level.title
    cmp     byte [rax], 0
    jne     .done
    mov     eax, untitled
.done:
endproc

; in:   rdi = destination, with LEVEL_TEXT_ROOM bytes
; out:  rdi = at the zero byte after the text
proc level_format
    alias   line_end, r8                    ; past the row's last character that is not blank
    alias   text_end, r9                    ; past the last line that is not empty
    alias   map_start, r10
    call    level_name
    mov     esi, eax
    call    string_append
    lea     text_end, [rdi + 1]
    mov     ax, `\n\n`
    stosw
    mov     map_start, rdi

    xor     ecx, ecx
.row:
    mov     rdx, rdi
    mov     line_end, rdi
.cell:
    movzx   esi, byte [level + Level.tiles + rcx]
    mov     al, [tile_characters + rsi]
    stosb
    cmp     esi, TILE_BLANK
    cmovne  line_end, rdi
    inc     ecx
    test    cl, MAP_SIDE - 1
    jnz     .cell
    mov     rdi, line_end
    cmp     rdi, map_start
    je      .next                           ; an empty row above the map
    mov     al, `\n`
    stosb
    cmp     line_end, rdx
    cmovne  text_end, rdi
.next:
    cmp     ecx, MAP_CELLS
    jb      .row

    mov     rdi, text_end
    mov     byte [rdi], 0
endproc
