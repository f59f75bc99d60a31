import { Exclude } from 'class-transformer';
import {
  Column,
  CreateDateColumn,
  Entity,
  PrimaryColumn,
  PrimaryGeneratedColumn,
  UpdateDateColumn,
} from 'typeorm';

@Entity('staff')
export class Staff {
  @PrimaryColumn('text') id!: string;
  @Column('text') role!: 'agent' | 'lead';
  @Column('text') team!: string;
  @Exclude() @Column('text', { name: 'password_hash' }) passwordHash!: string;
}

@Entity('orders')
export class Order {
  @PrimaryColumn('int') id!: number;
  @Column('text') email!: string;
  @Column('text') item!: string;
  @Column('int') cents!: number;
  @Column('text') address!: string;
}

@Entity('tickets')
export class Ticket {
  @PrimaryGeneratedColumn('identity') id!: number;
  @Column('int', { name: 'order_id' }) orderId!: number;
  @Column('text') subject!: string;
  @Column('text') status!: 'open' | 'waiting' | 'escalated' | 'solved' | 'closed';
  @Column('text') priority!: 'normal' | 'urgent';
  @Column('text', { nullable: true }) assignee!: string | null;
  @UpdateDateColumn({ type: 'timestamptz', name: 'updated_at' }) updatedAt!: Date;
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
  @Column('text') receipt!: string;
  @CreateDateColumn({ type: 'timestamptz', name: 'paid_at' }) paidAt!: Date;
}
