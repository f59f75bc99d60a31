import { Injectable, SetMetadata, UseGuards, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { Environment, Tool, type ResetContext } from 'openenv-nest';
import { z } from 'zod';

@Injectable()
class RolesGuard implements CanActivate {
  constructor(private readonly reflector: Reflector) {}

  canActivate(context: ExecutionContext) {
    return context
      .switchToHttp()
      .getRequest()
      .user.roles.includes(this.reflector.get('role', context.getHandler()));
  }
}

@Environment({ name: 'guarded-echo' })
@UseGuards(RolesGuard)
export default class GuardedEcho {
  reset({ actAs }: ResetContext) {
    actAs({ id: 'ada', claims: { roles: ['clerk'] } });
  }

  @Tool({ description: 'Return the message.', input: z.object({ message: z.string() }) })
  @SetMetadata('role', 'clerk')
  echo_message({ message }: { message: string }) {
    return message;
  }
}
