import { createHash } from 'node:crypto';
import { Injectable, SetMetadata, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { DataSource } from 'typeorm';
import { Staff } from './entities.js';

export const Role = (role: 'agent' | 'lead') => SetMetadata('role', role);

@Injectable()
export class RolesGuard implements CanActivate {
  constructor(private readonly reflector: Reflector) {}

  canActivate(context: ExecutionContext) {
    const role = this.reflector.getAllAndOverride('role', [context.getHandler(), context.getClass()]);
    return Boolean(context.switchToHttp().getRequest().user?.roles?.includes(role));
  }
}

/** Signs staff in by the header `X-Staff-Key`. */
@Injectable()
export class KeyGuard implements CanActivate {
  constructor(private readonly db: DataSource) {}

  async canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    const key = request.headers['x-staff-key'];
    const staff =
      key &&
      (await this.db.manager.findOneBy(Staff, { keyHash: createHash('sha256').update(key).digest('hex') }));
    if (staff) request.user = { sub: staff.id, roles: staff.roles };
    return Boolean(staff);
  }
}
