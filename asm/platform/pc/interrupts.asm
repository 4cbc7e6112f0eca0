; The descriptor tables (GDT and IDT), the two 8259 interrupt controllers (PIC), and the handler
; that reports a CPU exception.
%include "platform/pc/pc.inc"

EXCEPTIONS          equ 32
IRQ_TIMER           equ EXCEPTIONS
IRQ_KEYBOARD        equ EXCEPTIONS + 1
IRQ_SPURIOUS        equ EXCEPTIONS + 7
IRQ_SECOND_PIC      equ EXCEPTIONS + 8      ; the first of its eight
IRQ_MOUSE           equ EXCEPTIONS + 12
IRQ_SECOND_SPURIOUS equ EXCEPTIONS + 15
VECTORS             equ IRQ_SECOND_SPURIOUS + 1
PUSH_ERROR_CODE     equ 0x60227D00          ; a bit for each exception that pushes an error code
STUB_BYTES          equ 8
RESCUE_STACK_BYTES  equ 4096

PIC_DATA            equ 0x21
SECOND_PIC_DATA     equ 0xA1
MSR_APIC_BASE       equ 0x1B
APIC_ENABLED        equ 0b11 << 10          ; in either of its modes

; Descriptors for the GDT, and the types of a task state and of a gate.
CODE_64             equ 0x00209B00_00000000
DATA                equ 0x00009300_00000000
TASK_STATE          equ 0x89
INTERRUPT_GATE      equ 0x8E

; An entry of the IDT.
struc Gate
    .offset_low:    resw 1
    .selector:      resw 1
    .stack:         resb 1                  ; which of TaskState's, or 0 to stay on the same
    .kind:          resb 1
    .offset_high:   resq 1
    .reserved:      resw 1
endstruc

; The task state segment (TSS), which in long mode holds the stacks that handlers can switch to.
struc TaskState
    .unused:        resb 36
    .first_stack:   resq 1
    .others:        resb 60
endstruc

variable idt, VECTORS * Gate_size
variable gdt, TASK_SELECTOR + 16
variable task_state, TaskState_size
; Exceptions use it, so that a bad rsp can be reported too.
variable rescue_stack, RESCUE_STACK_BYTES
variable fault_message, 96

table boot_gdt
    dq      0, CODE_64, DATA
endtable

table gdt_pointer
    dw      boot_gdt.bytes - 1
    dq      boot_gdt
endtable

table full_gdt_pointer
    dw      TASK_SELECTOR + 16 - 1
    dq      gdt
endtable

table idt_pointer
    dw      VECTORS * Gate_size - 1
    dq      idt
endtable

; Pairs of a port and a value. They move the IRQs' vectors above those of the exceptions, and mask
; all but IRQs 0, 1 and 12. The second controller is wired to IRQ2 of the first.
table pic_setup
    db      PIC_COMMAND, 0x11, PIC_DATA, IRQ_TIMER, PIC_DATA, 1 << 2, PIC_DATA, 1
    db      SECOND_PIC_COMMAND, 0x11, SECOND_PIC_DATA, IRQ_SECOND_PIC, SECOND_PIC_DATA, 2
    db      SECOND_PIC_DATA, 1, SECOND_PIC_DATA, 0b11101111, PIC_DATA, 0b11111000
endtable

; In the order of their vectors; the last stands for all that follow.
NAMED_EXCEPTIONS    equ 21
table exception_names
    db      "divide error", 0, "debug", 0, "non-maskable interrupt", 0, "breakpoint", 0
    db      "overflow", 0, "bound range", 0, "invalid opcode", 0, "no FPU", 0
    db      "double fault", 0, "FPU overrun", 0, "invalid TSS", 0, "segment not present", 0
    db      "stack fault", 0, "general protection", 0, "page fault", 0, "reserved", 0
    db      "FPU error", 0, "alignment check", 0, "machine check", 0, "SIMD error", 0
    db      "reserved", 0
endtable

string fault_opening, "CPU exception: "
string fault_place, " at 0x"

; Load the GDT and the IDT, and program the interrupt controllers. Interrupts stay off.
proc interrupts_start, rbx
    alias   vector, rbx
    call    task_start
    xor     vector.d, vector.d
.exception:
    mov     edi, vector.d
    lea     esi, [exception_stubs + vector * STUB_BYTES]
    mov     edx, 1
    call    gate_set
    inc     vector.d
    cmp     vector.d, EXCEPTIONS
    jb      .exception

    xor     edx, edx
    mov     edi, IRQ_TIMER
    mov     esi, timer_interrupt
    call    gate_set
    mov     edi, IRQ_KEYBOARD
    mov     esi, keyboard_interrupt
    call    gate_set
    mov     edi, IRQ_SPURIOUS
    mov     esi, spurious_interrupt
    call    gate_set
    mov     edi, IRQ_MOUSE
    mov     esi, mouse_interrupt
    call    gate_set
    mov     edi, IRQ_SECOND_SPURIOUS
    mov     esi, second_spurious_interrupt
    call    gate_set
    lidt    [idt_pointer]
    tail_call pic_start
endproc after_jump

; Load a GDT that also has a task state, whose only use is to name rescue_stack.
leaf task_start
    mov     esi, boot_gdt
    mov     edi, gdt
    mov     ecx, boot_gdt.bytes
    rep movsb
    mov     word [rdi], TaskState_size - 1
    mov     dword [rdi + 2], task_state     ; its address fits the descriptor's first 24 bits
    mov     byte [rdi + 5], TASK_STATE
    mov     qword [task_state + TaskState.first_stack], rescue_stack + RESCUE_STACK_BYTES
    lgdt    [full_gdt_pointer]
    mov     eax, TASK_SELECTOR
    ltr     ax
endproc

; Fill an entry of the IDT.
; in:   edi = vector, esi = handler, dl = Gate.stack
leaf gate_set
    changes_only rsi, rdi
    imul    edi, Gate_size
    mov     [idt + rdi + Gate.offset_low], si
    shr     esi, 16
    mov     [idt + rdi + Gate.offset_high], rsi
    mov     word [idt + rdi + Gate.selector], CODE_SELECTOR
    mov     [idt + rdi + Gate.stack], dl
    mov     byte [idt + rdi + Gate.kind], INTERRUPT_GATE
endproc

; Turn off the local APIC, so that the 8259s reach the CPU directly, and program them.
leaf pic_start
    mov     ecx, MSR_APIC_BASE
    rdmsr
    and     eax, ~APIC_ENABLED
    wrmsr
    xor     ecx, ecx
.write:
    movzx   edx, byte [pic_setup + rcx]
    mov     al, [pic_setup + rcx + 1]
    out     dx, al
    add     ecx, 2
    cmp     ecx, pic_setup.bytes
    jb      .write
endproc

; The 8259 raises this when a request goes away too soon. It must not be acknowledged.
leaf spurious_interrupt
    iretq
endproc after_jump

; The same from the second 8259. The first cannot tell that it was spurious, and is acknowledged.
leaf second_spurious_interrupt
    push    rax
    mov     al, END_OF_INTERRUPT
    out     PIC_COMMAND, al
    pop     rax
    iretq
endproc after_jump

; The entry points of the exceptions, STUB_BYTES apart. Each puts its vector in al.
leaf exception_stubs
%assign vector 0
%rep EXCEPTIONS
    mov     al, vector
    jmp     strict near exception_report    ; or NASM 3 shortens it
    int3
    %assign vector vector + 1
%endrep
%undef vector
%if $ - exception_stubs != EXCEPTIONS * STUB_BYTES
    %error the stubs are not STUB_BYTES apart
%endif
endproc never_returns

; Name the exception and its address on the screen, and stop.
; in:   al = vector, [rsp] = what the CPU pushed
leaf exception_report
    alias   left, rbx
    alias   address, rbp
    cld
    movzx   left.d, al
    pop     address
    mov     eax, PUSH_ERROR_CODE
    bt      eax, left.d
    cmovc   address, [rsp]
    and     rsp, -16

    mov     eax, NAMED_EXCEPTIONS - 1
    cmp     left.d, eax
    cmova   left.d, eax
    mov     edi, exception_names
.skip_name:
    dec     left.d
    js      .named
    call    string_length
    lea     rdi, [rdi + rax + 1]
    jmp     .skip_name
.named:
    mov     left, rdi
    mov     edi, fault_message
    mov     esi, fault_opening
    call    string_append
    mov     rsi, left
    call    string_append
    mov     esi, fault_place
    call    string_append
    mov     rsi, address
    call    hex_append
    mov     edi, fault_message
    call    platform_fail
endproc never_returns
