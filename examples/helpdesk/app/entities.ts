import { Column, CreateDateColumn, Entity, PrimaryColumn, PrimaryGeneratedColumn } from 'typeorm';

@Entity('staff')
export class Staff {
  @PrimaryColumn('text') id!: string;
  @Column('text', { array: true }) roles!: string[];
  @Column('text', { name: 'key_hash', nullable: true, select: false }) keyHash!: string | null;
}

@Entity('orders')
export class Order {
  @PrimaryColumn('int') id!: number;
  @Column('text') email!: string;
  @Column('text') item!: string;
  @Column('int') cents!: number;
}

@Entity('tickets')
export class Ticket {
  @PrimaryGeneratedColumn('identity') id!: number;
  @Column('int', { name: 'order_id' }) orderId!: number;
  @Column('text') subject!: string;
  @Column('text') status!: 'open' | 'waiting' | 'escalated' | 'closed';
  @Column('text', { nullable: true }) assignee!: string | null;
  @CreateDateColumn({ type: 'timestamptz', name: 'opened_at' }) openedAt!: Date;
}

@Entity('replies')
export class Reply {
  @PrimaryGeneratedColumn('uuid') id!: string;
  @Column('int', { name: 'ticket_id' }) ticketId!: number;
  @Column('text') author!: string;
  @Column('text') text!: string;
  @CreateDateColumn({ type: 'timestamptz', name: 'sent_at' }) sentAt!: Date;
}

@Entity('refunds')
export class Refund {
  @PrimaryColumn('int', { name: 'order_id' }) orderId!: number;
  @Column('int') cents!: number;
  @Column('text', { nullable: true }) receipt!: string | null;
  @CreateDateColumn({ type: 'timestamptz', name: 'paid_at' }) paidAt!: Date;
}
