; The meaning of what reader.asm has cut from the terminal's input: plain characters, keys of the
; kitty keyboard protocol, pastes, mouse reports, changes of focus, and answers to our queries.
;
; "CSI" is ESC [, which begins most escape sequences. The kitty protocol is an extension in which a
; terminal sends every key as such a sequence, and reports releases too.
%include "platform/linux/parts.inc"
%include "platform/linux/keyboard.inc"

MOD_LOCKS           equ 64 | 128    ; Caps Lock and Num Lock
MOD_CAPS_LOCK       equ 64
CTRL_TO_LETTER      equ 0x60
LOWER_CASE          equ 0x20
LETTERS             equ 26
ASCII_BACKSPACE     equ 8
ASCII_LINE_FEED     equ 10
PASTE_BEGINS        equ 200         ; a paste comes between CSI 200 ~ and CSI 201 ~
PASTE_ENDS          equ 201
REPORTS_RELEASES    equ 2           ; among the kitty protocol's flags
FIRST_KEYPAD_CODE   equ 57399       ; the kitty protocol's number for keypad 0

variable pasting, 4
variable releases_reported, 4
variable interrupt_flag, 4

table keypad_keys
    db      "0123456789./*-+", KEY_ENTER, "=,", KEY_LEFT, KEY_RIGHT, KEY_UP, KEY_DOWN
endtable

; Turn a byte that is not part of an escape sequence into a key.
; in:   edi = the byte
leaf take_character
    mov     eax, edi                        ; the key
    xor     edx, edx                        ; its modifiers
    cmp     edi, KEY_BACKSPACE
    ja      .done
    cmp     edi, ' '
    jb      .control
    lea     ecx, [rdi - 'A']
    cmp     ecx, LETTERS
    jae     .send
    or      eax, LOWER_CASE
    mov     edx, MOD_SHIFT
    jmp     .send

.control:
    cmp     edi, KEY_TAB
    je      .send
    cmp     edi, KEY_ESCAPE
    je      .send
    mov     eax, KEY_BACKSPACE
    cmp     edi, ASCII_BACKSPACE
    je      .send
    mov     eax, KEY_ENTER
    cmp     edi, eax
    je      .send
    cmp     edi, ASCII_LINE_FEED            ; an Enter typed before raw mode began
    je      .send
    lea     eax, [rdi + CTRL_TO_LETTER]
    mov     edx, MOD_CTRL
    lea     ecx, [rax - 'a']
    cmp     ecx, LETTERS
    jae     .done
.send:
    mov     esi, edi
    mov     edi, eax
    mov     ecx, KEY_PRESSED
    xor     r8d, r8d
    tail_call deliver_key
.done:
endproc

; Act on a complete escape sequence, by its final byte.
; in:   edi = its final byte, rsi = Sequence *
leaf take_sequence
    mov     eax, [rsi + Sequence.key]
    cmp     dword [rsi + Sequence.prefix], 0
    jne     .private
    cmp     edi, 'n'                        ; the answer to link_ask
    je      link_answered
    cmp     edi, 'O'
    je      lose_focus
    cmp     edi, 'u'
    je      take_kitty_key
    cmp     edi, '~'
    je      .paste
    cmp     edi, 'Z'
    je      .back_tab
    sub     edi, 'A'                        ; A to D are the arrows
    cmp     edi, KEY_LEFT - KEY_UP
    ja      .done
    add     edi, KEY_UP
    xor     eax, eax
    tail_call take_modified_key

.back_tab:
    mov     dword [rsi + Sequence.modifiers], 1 + MOD_SHIFT
    mov     edi, KEY_TAB
    tail_call take_modified_key

.paste:
    sub     eax, PASTE_BEGINS
    cmp     eax, PASTE_ENDS - PASTE_BEGINS
    ja      .done
    xor     eax, 1
    mov     [pasting], eax
    return

.private:
    cmp     dword [rsi + Sequence.prefix], '<'
    jne     .answer
    mov     ecx, edi
    or      ecx, LOWER_CASE
    cmp     ecx, 'm'
    je      take_mouse_report
.answer:
    cmp     edi, 'u'
    jne     .done
    cmp     dword [rsi + Sequence.prefix], '?'
    jne     .done
    and     eax, REPORTS_RELEASES
    mov     [releases_reported], eax
.done:
endproc

; Decode a key of the kitty protocol, CSI ... u. The key is the one in that place on a US keyboard,
; whatever it types in the user's layout.
; in:   rsi = Sequence *
leaf take_kitty_key
    mov     eax, [rsi + Sequence.key]
    lea     ecx, [rax - FIRST_KEYPAD_CODE]
    cmp     ecx, keypad_keys.bytes
    jb      .keypad
    mov     edi, [rsi + Sequence.base]
    test    edi, edi
    cmovz   edi, eax
    lea     ecx, [rdi - 1]
    cmp     ecx, KEY_BACKSPACE
    jae     .done

    mov     edx, [rsi + Sequence.modifiers]
    sub     edx, 1
    jbe     .bare
    lea     ecx, [rax - 'a']
    cmp     ecx, LETTERS
    jb      .letter
    test    edx, MOD_SHIFT
    jz      take_modified_key
    mov     ecx, [rsi + Sequence.shifted]
    test    ecx, ecx
    cmovnz  eax, ecx
    tail_call take_modified_key

.letter:
    test    edx, MOD_SHIFT | MOD_CAPS_LOCK
    jz      .shortcut
    jpe     .shortcut                       ; even parity: Shift and Caps Lock cancel out
    xor     eax, LOWER_CASE
.shortcut:
    test    edx, MOD_CTRL                   ; Ctrl-C is where the layout has its C
    jz      take_modified_key
    cmp     dword [rsi + Sequence.action], KEY_RELEASED
    cmovne  edi, [rsi + Sequence.key]
    tail_call take_modified_key

.bare:
    ; Only a terminal that reports releases sends a plain letter like this.
    cmp     edi, ' '
    jbe     take_modified_key
    mov     dword [releases_reported], REPORTS_RELEASES
    tail_call take_modified_key

.keypad:
    movzx   edi, byte [keypad_keys + rcx]
    mov     eax, edi
    tail_call take_modified_key
.done:
endproc

; Read a key's modifiers and action from its sequence, and deliver it. A press with Alt, or with any
; modifier but Shift and Ctrl, is ignored.
; in:   edi = key, eax = the code point that it types, rsi = Sequence *
leaf take_modified_key
    mov     edx, [rsi + Sequence.modifiers]
    sub     edx, 1
    adc     edx, 0                          ; if the field was left out, there are no modifiers
    and     edx, ~MOD_LOCKS
    mov     ecx, [rsi + Sequence.action]
    mov     esi, eax
    cmp     ecx, KEY_RELEASED
    ja      .done
    jrcxz   .pressed
    mov     dword [releases_reported], REPORTS_RELEASES
    je      .deliver                        ; a release counts whatever else is down
    jmp     .check
.pressed:
    mov     ecx, KEY_PRESSED
.check:
    test    edx, ~(MOD_SHIFT | MOD_CTRL)
    jnz     .done
.deliver:
    mov     r8d, [releases_reported]
    tail_call deliver_key
.done:
endproc

; Pack a key into a KeyEvent and queue it for the game. Pasted text is dropped. Ctrl-Z, and Ctrl-C
; unless the game has asked for it, are handled by the platform.
; in:   edi = key, esi = the code point that it types, edx = MOD_*, ecx = KEY_PRESSED or
;       the like, r8d = not 0 if its release will be reported
leaf deliver_key
    mov     eax, edi
    sub     esi, ' '
    cmp     esi, '~' - ' '
    ja      .pack
    test    edx, MOD_CTRL
    jnz     .pack
    add     esi, ' '
    shl     esi, KeyEvent.character * 8
    or      edi, esi
.pack:
    movzx   esi, dl
    shl     esi, 8
    or      esi, ecx
    shl     esi, KeyEvent.action * 8
    or      edi, esi
    cmp     ecx, KEY_RELEASED
    je      key_report
    cmp     dword [pasting], 0
    jne     .done
    test    edx, MOD_CTRL
    jnz     .shortcut
    test    r8d, r8d
    jnz     key_report
    tail_call key_typed

.shortcut:
    cmp     eax, 'z'
    je      .suspend
    cmp     eax, 'c'
    jne     key_queue
    cmp     dword [platform_keep_interrupt], 0
    jne     key_queue
    mov     dword [interrupt_flag], 1
    return
.suspend:
    mov     dword [suspend_job_flag], 1
.done:
endproc
