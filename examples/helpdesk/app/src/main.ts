import { ClassSerializerInterceptor, ValidationPipe } from '@nestjs/common';
import { NestFactory, Reflector } from '@nestjs/core';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { HelpdeskModule } from './helpdesk.module.js';

const app = await NestFactory.create(HelpdeskModule);
app.enableShutdownHooks();
app.useGlobalPipes(new ValidationPipe({ whitelist: true, forbidNonWhitelisted: true }));
app.useGlobalInterceptors(new ClassSerializerInterceptor(app.get(Reflector)));
const description = new DocumentBuilder().setTitle('Helpdesk').addBearerAuth().build();
SwaggerModule.setup('docs', app, () => SwaggerModule.createDocument(app, description));
await app.listen(process.env.PORT ?? 3000, process.env.HOST ?? '127.0.0.1');
