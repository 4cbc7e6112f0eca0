; Every colour of the picture, as 0xRRGGBB, in the order of render.inc.
%include "raycaster/render/render.inc"

table lit_colours, LIT_COLOURS * 4
    dd      0x383844, 0x5C5C68, 0x888888, 0xACA8A0, 0xC8C4B8, 0xE8E4D4     ; stone
    dd      0x501C18, 0x84281C, 0xAC3C24, 0xCC5430, 0xBC8060, 0xCCB094     ; brick
    dd      0x1C2848, 0x304C80, 0x4470AC, 0x5C90D4, 0x88B8E8, 0xD0ECFF     ; metal
    dd      0x442410, 0x784418, 0xA86828, 0xCC8838, 0xE4AC54, 0xF4CC80     ; wood
    dd      0x10282C, 0x145858, 0x188480, 0x28ACA0, 0x70D8C0, 0xFFD030     ; door
    dd      0x101018                                                       ; soot
    dd      0x143C1C, 0x28702C, 0x48A038, 0x78CC48, 0xB8EC70               ; hide
    dd      0x4C4864, 0x787494, 0x34304C, 0x7864A0                         ; carpet
    dd      0x5C5058, 0x948880, 0xC4B8A4, 0xE8DCC4, 0xFFFCEC               ; bone
    dd      0x1C1E26, 0x383C48, 0x5C6474, 0x909AAC, 0xD0D8E8               ; steel
    dd      0x5C3020, 0xA86444, 0xD08C60, 0xECB088                         ; skin
    dd      0x480C14, 0x881418, 0xC42020, 0xEC4834, 0xFF9470               ; blood
    dd      0x906010, 0xE0A820, 0xFFE060                                   ; brass
endtable

table unlit_colours, (SKY - FIRST_UNLIT) * 4
    dd      0x000000, 0x121212, 0x8787AF, 0xB2B2B2, 0xFFFFFF     ; black, panel, frame, grey, white
    dd      0x5FFF5F, 0x870000, 0xD70000, 0xFF5F5F               ; green, the reds
    dd      0xD78700, 0xFFD700, 0xFFFF5F, 0xFFFFD7               ; the gold key
    dd      0xAF0000, 0xFF3030, 0xFF8787, 0xFFD7D7               ; the red
    dd      0x005FD7, 0x00AFFF, 0x87D7FF, 0xD7FFFF               ; the blue
    dd      0xD75F00, 0xFF8700, 0xFFD700, 0xFFFF5F, 0xFFFFD7     ; fire
    dd      0x262626, 0x9E9E9E, 0xAF5F5F, 0x5F87AF, 0xAF875F, 0x00FFD7     ; the minimap
endtable

; For each colour depth, what the sky passes through from the top to the horizon.
table sky_colours, (COLOURS_NONE + 1) * SKY_COLOURS * 4
    dd      0x08082C, 0x0C0C3C, 0x141050, 0x281864, 0x402078, 0x6C2C80, 0xA04080, 0xE06C68, 0xFFA860
    dd      0x00005F, 0x00005F, 0x00005F, 0x00005F, 0x380080, 0x680087, 0xA00070, 0xE86868, 0xFFAF5F
    times SKY_COLOURS dd 0
    times SKY_COLOURS dd 0
endtable

; The glyph that covers 0 to 4 quarters of a cell.
table shade_glyphs, (TIERS + 1) * 4
    dd      ' ', 0x2591, 0x2592, 0x2593, 0x2588                  ; ░ ▒ ▓ █
endtable
