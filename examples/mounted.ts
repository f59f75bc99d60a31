// Usage: node --import openenv-nest/register mounted.ts
import { Controller, Get, Module, UseGuards, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule } from 'openenv-nest';
import Counter from './counter.js';

class StaffGuard implements CanActivate {
  canActivate(context: ExecutionContext) {
    return context.switchToHttp().getRequest().headers['x-role'] === 'staff';
  }
}

@Controller('shop')
class ShopController {
  @Get('hours')
  hours() {
    return '9 to 5';
  }

  @Get('takings')
  @UseGuards(StaffGuard)
  takings() {
    return { today: 120 };
  }
}

@Module({
  imports: [AppModule.forMode('production', { environment: Counter })],
  controllers: [ShopController],
})
class ShopModule {}

const app = await NestFactory.create(ShopModule, new FastifyAdapter({ forceCloseConnections: true }));
app.enableShutdownHooks();
await app.listen(process.env.PORT ?? 8000, '127.0.0.1');
console.log(`listening ${await app.getUrl()}`);
