// The application, as it ships. Of openenv-nest it knows only one mark.
import {
  Injectable,
  Module,
  NotFoundException,
  SetMetadata,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { ProductionOnly } from 'openenv-nest';

export const Role = (role: string) => SetMetadata('role', role);

@Injectable()
export class RoleGuard implements CanActivate {
  constructor(private readonly reflector: Reflector) {}

  canActivate(context: ExecutionContext) {
    const role = this.reflector.get('role', context.getHandler());
    return !role || Boolean(context.switchToHttp().getRequest().user?.roles?.includes(role));
  }
}

@Injectable()
@ProductionOnly()
export class Payments {
  async refund(cents: number) {
    const response = await fetch(`${process.env.PAYMENTS_URL}/refunds`, {
      method: 'POST',
      body: JSON.stringify({ cents }),
    });
    if (!response.ok) throw new Error(`The payment provider answered ${response.status}`);
  }
}

const TOTALS = new Map([['A-1', 2500]]);

@Injectable()
export class Orders {
  constructor(private readonly payments: Payments) {}

  async refund(id: string) {
    const cents = TOTALS.get(id);
    if (!cents) throw new NotFoundException('There is no such order.');
    await this.payments.refund(cents);
    return { refunded: cents };
  }
}

@Module({ providers: [Orders, Payments], exports: [Orders] })
export class OrdersModule {}
