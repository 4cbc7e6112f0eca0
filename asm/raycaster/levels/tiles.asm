; The level in hand, its characters, and ways to look around it.
%include "macros.inc"
%include "raycaster/levels/level.inc"

variable level, Level_size

; The character of each tile.
string tile_characters, ".#BMW+OIKE*!>v<^ "

; Find the tile that a character draws, in either case.
; in:   edi = code point
; out:  eax = tile, or -1; of the others only rcx and rdx change
leaf tile_of_character
    mov     eax, TILE_COUNT - 1
.tile:
    movzx   ecx, byte [tile_characters + rax]
    cmp     ecx, edi
    je      .done
    xor     ecx, 'a' - 'A'
    mov     edx, ecx
    or      edx, 'a' - 'A'
    sub     edx, 'a'
    cmp     edx, 'z' - 'a'
    ja      .next
    cmp     ecx, edi
    je      .done
.next:
    dec     eax
    jns     .tile
.done:
endproc

; Make the level blank and untitled.
leaf level_clear
    mov     edi, level
    mov     ecx, TITLE_ROOM
    xor     eax, eax
    rep stosb
    mov     ecx, MAP_CELLS
    mov     al, TILE_BLANK
    rep stosb
endproc

; Count the tiles of a set, and find one of them.
; in:   edi = set of tiles, esi = how many to pass over, in reading order
; out:  eax = its cell, or NO_CELL; edx = how many there are in all
leaf find_tile
    or      eax, NO_CELL
    xor     edx, edx
    xor     ecx, ecx
.cell:
    movzx   r8d, byte [level + Level.tiles + rcx]
    bt      edi, r8d
    jnc     .next
    cmp     edx, esi
    cmove   eax, ecx
    inc     edx
.next:
    inc     ecx
    cmp     ecx, MAP_CELLS
    jb      .cell
endproc

table direction_steps, DIRECTIONS
    db      1, MAP_SIDE, -1, -MAP_SIDE
endtable

; Step to the next cell.
; in:   edi = cell, esi = direction, taken modulo DIRECTIONS
; out:  eax = that cell, or NO_CELL past the map's edge; of the others only rcx changes
leaf neighbour
    mov     ecx, esi
    and     ecx, DIRECTIONS - 1
    movsx   eax, byte [direction_steps + rcx]
    add     eax, edi
    cmp     eax, MAP_CELLS
    jae     .outside
    test    cl, SOUTH & NORTH
    jnz     .done
    mov     ecx, eax                        ; east and west must stay in the row
    xor     ecx, edi
    cmp     ecx, MAP_SIDE
    jb      .done
.outside:
    or      eax, NO_CELL
.done:
endproc
