; The current level, the character of each tile, and routines that search the map.
%include "raycaster/levels/level.inc"

variable level, Level_size
variable level_comments, MAX_COMMENT_BYTES + 8

; The character of each tile.
string tile_characters, ".#BMW+L)]$?OIK([EJCZHA/*!>v<^ "

; What each character means, for the editor's list and for error messages. The four starts share an
; entry.
table tile_names
    db      ". floor", 0, "# stone", 0, "B brick", 0, "M metal", 0, "W wood", 0, "+ door", 0
    db      "L gold door", 0, ") red door", 0, "] blue door", 0, "$ exit", 0, "? secret", 0
    db      "O barrel", 0, "I pillar", 0, "K gold key", 0, "( red key", 0, "[ blue key", 0
    db      "E enemy", 0, "J jackal", 0, "C caster", 0, "Z boss", 0
    db      "H health", 0, "A shells", 0, "/ shotgun", 0, "* light", 0, "! red light", 0
    db      ">v<^ start", 0, "X erase", 0
endtable

; Find the tile that a character draws, in either case.
; in:   edi = code point
; out:  eax = tile, or -1
leaf tile_of_character
    changes_only rax, rcx, rdx
    mov     edx, edi
    mov     eax, edi
    or      eax, 'a' - 'A'
    sub     eax, 'a'
    cmp     eax, 'z' - 'a'
    ja      .search                         ; no letter
    and     edx, ~('a' - 'A')
    cmp     edx, 'V'
    jne     .search
    mov     dl, 'v'                         ; the only tile whose letter is lower case
.search:
    or      eax, -1
.tile:
    inc     eax
    movzx   ecx, byte [tile_characters + rax]
    jrcxz   .none
    cmp     ecx, edx
    jne     .tile
    return
.none:
    or      eax, -1
endproc

; Make the level blank, with no title, author or comment.
leaf level_clear
    mov     edi, level
    mov     ecx, Level.tiles
    xor     eax, eax
    mov     [level_comments], al
    rep stosb
    mov     ecx, MAP_CELLS
    mov     al, TILE_BLANK
    rep stosb
endproc

; Copy `level` to another place.
; in:   rdi = Level *
leaf level_copy_to
    mov     esi, level
    mov     ecx, Level_size / 8
    rep movsq
endproc

; Count the cells whose tile is in a set, and find one of them.
; in:   edi = set of tiles, esi = which one to find, from 0, in reading order
; out:  eax = its cell, or NO_CELL; edx = how many there are in all
leaf find_tile
    changes_only rax, rcx, rdx, r8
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

; What a step east, south, west or north adds to a cell's index.
table direction_steps, DIRECTIONS
    db      1, MAP_SIDE, -1, -MAP_SIDE
endtable

; Step to the next cell.
; in:   edi = cell, esi = direction, taken modulo DIRECTIONS
; out:  eax = that cell, or NO_CELL past the map's edge
leaf neighbour
    changes_only rax, rcx
    mov     ecx, esi
    and     ecx, DIRECTIONS - 1
    movsx   eax, byte [direction_steps + rcx]
    add     eax, edi
    cmp     eax, MAP_CELLS
    jae     .outside
    test    cl, SOUTH & NORTH               ; those two are the odd directions
    jnz     .done
    mov     ecx, eax                        ; east and west must stay in the row
    xor     ecx, edi
    cmp     ecx, MAP_SIDE
    jb      .done
.outside:
    or      eax, NO_CELL
.done:
endproc
