; One tick of the rules, in order.
%include "raycaster/game/rules.inc"

table timers
    dd      gun_fire_timer, reload_timer, hurt_timer, hurt_mark_timer, blast_timer, notice_timer
endtable

; Advance the world by one tick. Once the level is won or lost, only timers, doors and lights go on.
proc update_game
    mov     ecx, timers.bytes / 4
.timer:
    mov     eax, [timers + (rcx - 1) * 4]
    cmp     byte [rax], 1
    adc     byte [rax], -1                  ; subtract 1, unless it is 0
    loop    .timer
    call    slide_doors
    mov     eax, [game_over_flag]
    or      eax, [victory_flag]
    jnz     .lights

    inc     qword [tick_count]
    call    turn_player
    call    move_player
    call    update_things
    call    choose_weapon
    cmp     byte [key_shoot], 0
    je      .enemies
    mov     eax, [gun_fire_timer]
    or      eax, [reload_timer]
    jnz     .enemies
    call    fire_gun
.enemies:
    call    update_enemies
    call    update_missiles

    cmp     dword [exit_count], 0
    jne     .lights                         ; such a level is won by toggle_door
    mov     eax, [keys_total]
    add     eax, [enemies_total]
    jz      .lights                         ; a level with no goal is never won
    sub     eax, [keys_held]
    sub     eax, [enemies_dead]
    setz    [victory_flag]
.lights:
    tail_call update_lights
endproc after_jump
