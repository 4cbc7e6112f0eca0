; Colours for terminals that have few. The nearest of 256 would turn brick pink and wood
; olive as the light changes, so each colour keeps to a family that was chosen for it.
%include "raycaster/render/render.inc"

extern colour_depth

CHAIN_STEPS         equ 7
FIRST_STEP_END      equ 75          ; the steps are those of xterm's cube
STEP_WIDTH          equ 40
BRIGHTEST           equ 255
ROSY_RED            equ 2           ; the red of a shade from which stone and floor are tinted
ALL_RED             equ 3           ; and from which everything is red

struc Family
    .hue:           resb 3          ; which channels it has in 16 colours
    .gain:          resb 1          ; Q7: how bright it is in 16 colours or none
    .chain:         resd CHAIN_STEPS    ; in 256 colours, from dark to light; zeros for greys
endstruc

%macro family 10.nolist                       ; NAME, HUE, GAIN, CHAIN
    %1_FAMILY equ ($ - families) / Family_size
    dd      %2 | %3 << 24, %{4:10}
%endmacro

table families
    family  STONE, 0xFFFFFF, 90, 0, 0, 0, 0, 0, 0, 0
    family  FLOOR, 0xFFFFFF, 50, 0, 0, 0, 0, 0, 0, 0
    family  GREY,  0xFFFFFF, 128, 0, 0, 0, 0, 0, 0, 0
    family  ROSY,  0xFF0000, 100, 0x303030, 0x5F0000, 0x875F5F, 0xAF8787, 0xD78787, 0xFFAFAF, 0xFFD7D7
    family  BRICK, 0xFF0000, 100, 0x5F0000, 0x5F0000, 0x870000, 0xAF0000, 0xD75F5F, 0xFF875F, 0xFF875F
    family  MORTAR, 0x000000, 0, 0x3A3A3A, 0x5F5F5F, 0x875F5F, 0xAF875F, 0xD7AF87, 0xFFD7AF, 0xFFD7AF
    family  METAL, 0x00FFFF, 80, 0x262626, 0x005F87, 0x005FAF, 0x5F87D7, 0x5FAFFF, 0x87D7FF, 0xD7FFFF
    family  WOOD,  0xFFFF00, 90, 0x3A3A3A, 0x875F00, 0x875F00, 0xAF5F00, 0xD78700, 0xFFAF5F, 0xFFD787
    family  PILE,  0x0000FF, 128, 0x303030, 0x5F5F87, 0x5F5F87, 0x5F5FAF, 0x8787D7, 0xAFAFFF, 0xD7D7FF
    family  DOOR,  0xFF00FF, 150, 0x1C1C1C, 0x005F5F, 0x008787, 0x00AFAF, 0x5FD7D7, 0x87FFD7, 0xAFFFFF
    family  HIDE,  0x00FF00, 180, 0x005F00, 0x005F00, 0x008700, 0x5FAF00, 0x87D75F, 0xAFFF5F, 0xD7FF87
    family  SKIN,  0xFFFF00, 110, 0x303030, 0x5F0000, 0x875F5F, 0xAF5F5F, 0xD7875F, 0xFFAF87, 0xFFD7AF
    family  BLOOD, 0xFF0000, 140, 0x5F0000, 0x5F0000, 0x870000, 0xAF0000, 0xD70000, 0xFF5F5F, 0xFF8787
    family  BRASS, 0xFFFF00, 150, 0x303030, 0x5F5F00, 0x875F00, 0xAF8700, 0xD7AF00, 0xFFD700, 0xFFFF5F
endtable

table colour_families, LIT_COLOURS
    times TONES     db STONE_FAMILY
    times TONES - 2 db BRICK_FAMILY
    db              MORTAR_FAMILY, MORTAR_FAMILY
    times TONES     db METAL_FAMILY
    times TONES     db WOOD_FAMILY
    times TONES - 1 db DOOR_FAMILY
    db              BRASS_FAMILY, GREY_FAMILY
    times CARPET - HIDE db HIDE_FAMILY
    db              FLOOR_FAMILY, FLOOR_FAMILY, FLOOR_FAMILY, PILE_FAMILY
    times SKIN - BONE db GREY_FAMILY
    times BLOOD - SKIN db SKIN_FAMILY
    times BRASS - BLOOD db BLOOD_FAMILY
    times LIT_COLOURS - BRASS db BRASS_FAMILY
endtable

; Stand in for a lit colour, on a terminal without true colour.
; in:   edi = lit colour, esi = the red of its shade, 0..7; edx = its strongest channel once
;       lit, which may pass 255
; out:  eax = 0xRRGGBB
leaf hue_choose
    alias entry, r8
    mov     edi, edi
    movzx   eax, byte [colour_families + rdi]
    imul    entry.d, eax, Family_size
    movzx   r9d, byte [families + entry + Family.gain]
    cmp     esi, ALL_RED
    jb      .faint
    mov     entry.d, BLOOD_FAMILY * Family_size
    cmp     eax, MORTAR_FAMILY              ; as bright as its bricks, it would merge with them
    jne     .choose
    jmp     .rosy
.faint:
    cmp     esi, ROSY_RED
    jb      .choose
    cmp     eax, FLOOR_FAMILY
    ja      .choose
.rosy:
    mov     entry.d, ROSY_FAMILY * Family_size

.choose:
    mov     ecx, [families + entry + Family.hue]
    cmp     dword [colour_depth], COLOURS_256
    jne     .few
    cmp     dword [families + entry + Family.chain], 0
    je      .scale_hue
    lea     eax, [rdx - (FIRST_STEP_END - STEP_WIDTH)]
    xor     edx, edx
    test    eax, eax
    cmovs   eax, edx
    mov     ecx, STEP_WIDTH
    div     ecx
    mov     ecx, CHAIN_STEPS - 1
    cmp     eax, ecx
    cmova   eax, ecx
    mov     eax, [families + entry + Family.chain + rax * 4]
    return
.few:
    imul    edx, r9d
    shr     edx, 7
    cmp     dword [colour_depth], COLOURS_NONE
    jne     .scale_hue
    or      ecx, -1
.scale_hue:
    mov     eax, BRIGHTEST
    cmp     edx, eax
    cmovb   eax, edx
    imul    eax, 0x010101
    and     eax, ecx
endproc
