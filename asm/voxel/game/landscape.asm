; Generating a landscape, which the game calls an island: round hills and hollows added together,
; ponds in the lowest parts, and trees.
%include "voxel/voxel.inc"

COLUMNS             equ WORLD_SIZE * WORLD_SIZE
HEIGHT_BITS         equ 8                   ; heights are Q8 while hills are added
PLAIN_HEIGHT        equ 11
LOWEST              equ 8
HIGHEST             equ 21
WATER_LEVEL         equ LOWEST + 1          ; so ponds are one block deep
SOIL_DEPTH          equ 3
ROCK_LEVEL          equ 19                  ; from here up the stone lies bare

HILLS               equ 12
; Hills are centred below this z, so the start has a view.
HILL_COUNTRY        equ 20
TREE_TRIES          equ 16
CLEARING            equ 7                   ; no trunk stands this near the start
CROWN_RADIUS        equ 2
SHORTEST_TRUNK      equ 4

variable heights, COLUMNS * 4

; For each hill: its height in blocks, negative for a hollow, and its least radius.
table hill_shapes, HILLS * 2
    db      8, 11, 5, 10, -6, 9, 3, 8, -5, 8, 3, 7, 2, 6, -2, 6, 2, 5, 1, 4, -1, 4, 1, 3
endtable

; For each layer of a tree's leaves, from the top: the square of its radius.
table crown_layers
    db      1, 2, 5, 5
endtable

; Replace the world with a landscape.
; in:   edi = seed; the same one gives the same landscape
proc landscape_generate, rbx
    imul    edi, GOLDEN_RATIO               ; so that neighbouring seeds are unalike
    mov     [random_state], edi
    mov     edi, heights
    mov     ecx, COLUMNS
    mov     eax, PLAIN_HEIGHT << HEIGHT_BITS
    rep stosd
    xor     ebx, ebx
.hill:
    movsx   edi, byte [hill_shapes + rbx * 2]
    movzx   esi, byte [hill_shapes + rbx * 2 + 1]
    call    hill_add
    inc     ebx
    cmp     ebx, HILLS
    jb      .hill

    mov     ebx, COLUMNS - 1
.column:
    mov     edi, ebx
    call    column_fill
    dec     ebx
    jns     .column

    mov     ebx, TREE_TRIES
.tree:
    call    tree_try
    dec     ebx
    jnz     .tree
    tail_call world_replaced
endproc after_jump

; Raise the ground about a random place by height * (1 - distance^2 / radius^2)^2.
; in:   edi = height, esi = least radius
proc hill_add
    alias   height, r8
    alias   radius_squared, r9
    alias   middle_x, r10
    alias   middle_z, r11
    mov     height.d, edi
    mov     edi, esi
    call    random_below
    shr     eax, 1
    lea     radius_squared.d, [rax + rsi]
    imul    radius_squared.d, radius_squared.d
    mov     edi, WORLD_SIZE
    call    random_below
    mov     middle_x.d, eax
    mov     edi, HILL_COUNTRY
    call    random_below
    mov     middle_z.d, eax

    alias   column, rsi
    mov     column.d, COLUMNS - 1
.column:
    mov     ecx, column.d
    and     ecx, WORLD_SIZE - 1
    sub     ecx, middle_x.d
    imul    ecx, ecx
    mov     edx, column.d
    shr     edx, WORLD_BITS
    sub     edx, middle_z.d
    imul    edx, edx
    add     ecx, edx
    mov     eax, radius_squared.d
    sub     eax, ecx
    jbe     .next
    shl     eax, HEIGHT_BITS
    xor     edx, edx
    div     radius_squared.d
    imul    eax, eax
    imul    eax, height.d
    sar     eax, HEIGHT_BITS
    add     [heights + column * 4], eax
.next:
    dec     column.d
    jns     .column
endproc

; Fill one column of the world with blocks up to its height, and store that height as a whole
; number.
; in:   edi = z * WORLD_SIZE + x
leaf column_fill
    alias   column, rdi
    alias   height, rsi
    alias   soil, r8
    mov     column.d, column.d              ; clear the upper half
    mov     height.d, [heights + column * 4]
    sar     height.d, HEIGHT_BITS
    mov     eax, LOWEST
    cmp     height.d, eax
    cmovl   height.d, eax
    mov     eax, HIGHEST
    cmp     height.d, eax
    cmovg   height.d, eax
    mov     [heights + column * 4], height.d

    mov     soil.b, BLOCK_SAND
    cmp     height.d, WATER_LEVEL
    jbe     .chosen
    mov     soil.b, BLOCK_DIRT
    cmp     height.d, ROCK_LEVEL
    jb      .chosen
    mov     soil.b, BLOCK_STONE
.chosen:
    xor     ecx, ecx
.block:
    mov     al, BLOCK_STONE
    lea     edx, [rcx + SOIL_DEPTH]
    cmp     edx, height.d
    jb      .put
    mov     al, soil.b
    cmp     ecx, height.d
    jb      .put
    mov     al, BLOCK_WATER
    cmp     ecx, WATER_LEVEL
    jb      .put
    mov     al, BLOCK_AIR
.put:
    mov     [world + column], al
    add     column.d, COLUMNS
    inc     ecx
    cmp     ecx, WORLD_SIZE
    jb      .block
endproc

; Plant a tree at a random place, if it is grass, clear of the start and not under another.
proc tree_try
    alias   x, r8
    alias   z, r9
    alias   ground, r10
    alias   top, r11
    mov     edi, WORLD_SIZE - 2 * CROWN_RADIUS
    call    random_below
    lea     x.d, [rax + CROWN_RADIUS]
    call    random_below
    lea     z.d, [rax + CROWN_RADIUS]
    lea     eax, [x - (WORLD_SIZE / 2 - CLEARING)]
    lea     ecx, [z - (LANDSCAPE_START - CLEARING)]
    cmp     eax, ecx
    cmovb   eax, ecx
    cmp     eax, 2 * CLEARING
    jb      .done

    imul    eax, z.d, WORLD_SIZE
    add     eax, x.d
    mov     ground.d, [heights + rax * 4]
    mov     edi, 3
    call    random_below
    lea     top.d, [ground + rax + SHORTEST_TRUNK]
    mov     edi, x.d
    lea     esi, [ground - 1]
    mov     edx, z.d
    call    get_block
    cmp     eax, BLOCK_DIRT
    jne     .done
.look_up:
    inc     esi
    call    get_block
    test    eax, eax
    jnz     .done
    cmp     esi, WORLD_SIZE
    jb      .look_up

    mov     esi, ground.d
    mov     ecx, BLOCK_LOG
.trunk:
    call    set_block
    inc     esi
    cmp     esi, top.d
    jb      .trunk
    inc     esi
    call    crown_grow
.done:
endproc

; Fill the air around the top of a trunk with leaves.
; in:   edi, esi, edx = x, y, z of the middle of the top layer
proc crown_grow
    alias   trunk_x, r8
    alias   trunk_z, r9
    alias   layer, r10
    mov     trunk_x.d, edi
    mov     trunk_z.d, edx
    xor     layer.d, layer.d
.layer:
    lea     edx, [trunk_z - CROWN_RADIUS]
.row:
    lea     edi, [trunk_x - CROWN_RADIUS]
.leaf:
    mov     eax, edi
    sub     eax, trunk_x.d
    imul    eax, eax
    mov     ecx, edx
    sub     ecx, trunk_z.d
    imul    ecx, ecx
    add     eax, ecx
    cmp     al, [crown_layers + layer]
    ja      .next
    call    get_block
    test    eax, eax
    jnz     .next
    mov     ecx, BLOCK_LEAVES
    call    set_block
.next:
    lea     eax, [trunk_x + CROWN_RADIUS]
    inc     edi
    cmp     edi, eax
    jbe     .leaf
    lea     eax, [trunk_z + CROWN_RADIUS]
    inc     edx
    cmp     edx, eax
    jbe     .row
    dec     esi
    inc     layer.d
    cmp     layer.d, crown_layers.bytes
    jb      .layer
endproc
