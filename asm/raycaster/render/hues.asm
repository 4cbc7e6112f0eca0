; Colours for terminals without true colour. Taking the nearest of xterm's 256 would turn brick pink
; and wood olive as the light changes. So each material has a "family": a chain of xterm's colours
; from dark to light, and a hue for terminals with only 16.
%include "raycaster/render/render.inc"
%include "colour.inc"

CHAIN_STEPS         equ 7
FIRST_STEP_END      equ CUBE_LEVEL(1) - CUBE_STEP / 2   ; a chain steps as the colour cube does
BRIGHTEST           equ 255
ROSY_RED            equ 2           ; from this red of a shade on, stone and floor are tinted
ALL_RED             equ 3           ; and from this on, everything is red

struc Family
    .hue:           resb 3          ; which channels it has in 16 colours
    .gain:          resb 1          ; Q7: how bright it is in 16 colours or none
    .chain:         resd CHAIN_STEPS    ; in 256 colours, from dark to light; zeros for greys
endstruc

%macro family 10.nolist                     ; NAME, HUE, GAIN, the chain by xterm's numbers
    %1_FAMILY equ ($ - families) / Family_size
    dd      %2 | %3 << 24
    %rep CHAIN_STEPS
        %if %4 >= FIRST_GREY
            dd (DARKEST_GREY + GREY_STEP * (%4 - FIRST_GREY)) * ALL_CHANNELS
        %elif %4
            %assign %%place %4 - FIRST_CUBE_COLOUR
            dd CUBE_LEVEL(%%place / CUBE_SIDE / CUBE_SIDE) << 16 \
                | CUBE_LEVEL(%%place / CUBE_SIDE % CUBE_SIDE) << 8 | CUBE_LEVEL(%%place % CUBE_SIDE)
        %else
            dd 0
        %endif
        %rotate 1
    %endrep
%endmacro

table families
    family  STONE,  0xFFFFFF,  90,     0,   0,   0,   0,   0,   0,   0
    family  FLOOR,  0xFFFFFF,  50,     0,   0,   0,   0,   0,   0,   0
    family  GREY,   0xFFFFFF, 128,     0,   0,   0,   0,   0,   0,   0
    family  ROSY,   0xFF0000, 100,   236,  52,  95, 138, 174, 217, 224
    family  BRICK,  0xFF0000, 100,    52,  52,  88, 124, 167, 209, 209
    family  MORTAR, 0x000000,   0,   237,  59,  95, 137, 180, 223, 223
    family  METAL,  0x00FFFF,  80,   235,  24,  25,  68,  75, 117, 195
    family  WOOD,   0xFFFF00,  90,   237,  94,  94, 130, 172, 215, 222
    family  PILE,   0x0000FF, 128,   236,  60,  60,  61, 104, 147, 189
    family  DOOR,   0xFF00FF, 150,   234,  23,  30,  37,  80, 122, 159
    family  HIDE,   0x00FF00, 180,    22,  22,  28,  70, 113, 155, 192
    family  SKIN,   0xFFFF00, 110,   236,  52,  95, 131, 173, 216, 223
    family  BLOOD,  0xFF0000, 140,    52,  52,  88, 124, 160, 203, 210
    family  BRASS,  0xFFFF00, 150,   236,  58,  94, 136, 178, 220, 227
endtable

; The family of each lit colour.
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

; Choose what to show for a lit colour, on a terminal without true colour.
; in:   edi = lit colour, esi = the red of its shade, 0..7; edx = its strongest channel once
;       lit, which may pass 255
; out:  eax = 0xRRGGBB
leaf hue_choose
    alias   entry, r8
    mov     edi, edi
    movzx   eax, byte [colour_families + rdi]
    imul    entry.d, eax, Family_size
    movzx   r9d, byte [families + entry + Family.gain]
    cmp     esi, ALL_RED
    jb      .faint
    mov     entry.d, BLOOD_FAMILY * Family_size
    cmp     eax, MORTAR_FAMILY              ; in the bricks' red, mortar would vanish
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
    lea     eax, [rdx - (FIRST_STEP_END - CUBE_STEP)]
    xor     edx, edx
    test    eax, eax
    cmovs   eax, edx
    mov     ecx, CUBE_STEP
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
    imul    eax, ALL_CHANNELS
    and     eax, ecx
endproc
