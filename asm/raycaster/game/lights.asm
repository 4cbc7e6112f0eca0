; Where the lights are, and how bright they are. render/lights.asm works out their effect.
%include "raycaster/game/rules.inc"

WHITE_RADIUS        equ 5 * CELL_SIZE
RED_RADIUS          equ 4 * CELL_SIZE
FLASH_RADIUS        equ 11 * CELL_SIZE / 2
WHITE_INTENSITY     equ 4
RED_DIM             equ 1
RED_BRIGHT          equ 6
FLASH_INTENSITY     equ 10
BLINK_TICKS         equ 16

table light_radii_squared                   ; by LIGHT_*
    dd      WHITE_RADIUS * WHITE_RADIUS, RED_RADIUS * RED_RADIUS, FLASH_RADIUS * FLASH_RADIUS
endtable

; Add a light to the level.
; in:   edi = x, esi = y, edx = LIGHT_*
leaf add_light
    imul    eax, [light_count], Light_size
    add     eax, lights
    inc     qword [light_count]
    mov     [rax + Light.x], edi
    mov     [rax + Light.y], esi
    mov     [rax + Light.colour], dx
    mov     word [rax + Light.intensity], WHITE_INTENSITY
    mov     edx, edx
    mov     edx, [light_radii_squared + rdx * 4]
    mov     [rax + Light.radius_squared], edx
endproc

; Put light 0, the flash, at the last blast or else at the gun, and blink the red lights.
leaf update_lights
    mov     edi, lights
    mov     edx, [blast_x]
    mov     ecx, [blast_y]
    mov     eax, FLASH_INTENSITY
    cmp     byte [blast_timer], 0
    jne     .flash
    mov     edx, [player_x]
    mov     ecx, [player_y]
    cmp     byte [gun_fire_timer], GUN_CYCLE_TICKS - GUN_FLASH_TICKS
    ja      .flash
    xor     eax, eax
.flash:
    mov     [rdi + Light.x], edx
    mov     [rdi + Light.y], ecx
    mov     [rdi + Light.intensity], ax

    mov     al, RED_DIM
    test    byte [tick_count], BLINK_TICKS
    jz      .blink
    mov     al, RED_BRIGHT
.blink:
    mov     ecx, [light_count]
.light:
    cmp     word [rdi + Light.colour], LIGHT_RED
    jne     .next
    mov     [rdi + Light.intensity], ax
.next:
    add     edi, Light_size
    loop    .light
endproc
