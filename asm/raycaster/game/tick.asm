; One tick of the rules, in order.
%include "macros.inc"
%include "raycaster/game/rules.inc"
extern key_shoot, tick_count, gun_fire_timer, hurt_timer, game_over_flag, victory_flag
extern keys_held, keys_total, enemies_dead, enemies_total
extern slide_doors, turn_player, move_player, pick_up_keys, fire_gun, update_enemies
extern update_lights

; Advance the world by a tick. Once the level is won or lost, only its timers run out.
proc update_game
    cmp     byte [gun_fire_timer], 1
    adc     byte [gun_fire_timer], -1       ; down to 0
    cmp     byte [hurt_timer], 1
    adc     byte [hurt_timer], -1
    call    slide_doors
    mov     eax, [game_over_flag]
    or      eax, [victory_flag]
    jnz     .lights

    inc     qword [tick_count]
    call    turn_player
    call    move_player
    call    pick_up_keys
    cmp     byte [key_shoot], 0
    je      .enemies
    cmp     byte [gun_fire_timer], 0
    jne     .enemies
    call    fire_gun
.enemies:
    call    update_enemies

    mov     eax, [keys_total]
    add     eax, [enemies_total]
    jz      .lights                         ; with nothing to do, one is free to look around
    sub     eax, [keys_held]
    sub     eax, [enemies_dead]
    setz    [victory_flag]
.lights:
    return  update_lights
endproc noreturn
